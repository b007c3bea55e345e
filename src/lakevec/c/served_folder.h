// For tests: a local folder, served on loopback as the read-only S3 bucket "lake".
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <sstream>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace lakevec {

class ServedFolder {
 public:
  explicit ServedFolder(std::filesystem::path folder) : folder_(std::move(folder)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof(address);
    if (bind(listener_, generic, size) != 0 || listen(listener_, SOMAXCONN) != 0 ||
        getsockname(listener_, generic, &size) != 0) {
      throw std::system_error(errno, std::generic_category());
    }
    endpoint_ = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
    thread_ = std::thread([this] {
      for (int peer = 0; (peer = accept(listener_, nullptr, nullptr)) >= 0; close(peer))
        Serve(peer);
    });
  }
  ~ServedFolder() {
    shutdown(listener_, SHUT_RDWR);
    thread_.join();
    close(listener_);
  }
  ServedFolder(const ServedFolder&) = delete;
  ServedFolder& operator=(const ServedFolder&) = delete;

  const std::string& endpoint() const { return endpoint_; }

  // The requests received since the last call, each with its headers.
  std::vector<std::string> TakeRequests() {
    const std::lock_guard lock(mutex_);
    return std::exchange(requests_, {});
  }

 private:
  static std::string Between(const std::string& text, const std::string& start, char end) {
    if (text.find(start) == text.npos) return "";
    const size_t begin = text.find(start) + start.size();
    return text.substr(begin, text.find(end, begin) - begin);
  }

  void Serve(int peer) {
    std::string request;
    for (std::array<char, 4096> some{}; !request.ends_with("\r\n\r\n");) {
      const ssize_t size = read(peer, some.data(), some.size());
      if (size <= 0) return;
      request.append(some.data(), size);
    }
    {
      const std::lock_guard lock(mutex_);
      requests_.push_back(request);
    }
    std::string body;
    std::string reply = "HTTP/1.1 " + Answer(request, body);
    reply += "\r\nLast-Modified: Thu, 01 Jan 2026 00:00:00 GMT\r\nConnection: close";
    reply += "\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n";
    if (!request.starts_with("HEAD")) reply += body;
    send(peer, reply.data(), reply.size(), MSG_NOSIGNAL);
  }

  // Returns the status. A store may ignore a range and send the whole file, as this one does.
  std::string Answer(const std::string& request, std::string& body) const {
    if (std::string prefix = Between(request, "prefix=", ' '); !prefix.empty()) {
      while (prefix.find("%2F") != prefix.npos) prefix.replace(prefix.find("%2F"), 3, "/");
      body = "<ListBucketResult><IsTruncated>false</IsTruncated>";
      std::error_code absent;  // A store lists nothing under a prefix that it lacks.
      for (const auto& entry : std::filesystem::directory_iterator(folder_ / prefix, absent)) {
        body += "<Key>" + prefix + entry.path().filename().string() + "</Key>";
      }
      body += "</ListBucketResult>";
      return "200 OK";
    }
    const std::ifstream file(folder_ / Between(request, " /lake/", ' '));
    if (!file) return "404 Not Found";
    body = (std::ostringstream() << file.rdbuf()).str();
    return "200 OK";
  }

  const std::filesystem::path folder_;
  const int listener_ = socket(AF_INET, SOCK_STREAM, 0);
  std::string endpoint_;
  std::mutex mutex_;  // Guards `requests_`.
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace lakevec
