#include "lakevec/format/avro.h"

#include <arrow/util/compression.h>

#include <deque>
#include <map>
#include <memory>

#include "lakevec/base/bytes.h"
#include "lakevec/base/system.h"
#include "lakevec/format/json.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/io/checksum.h"

namespace lakevec {

struct AvroType {
  enum class Kind { kNull, kInteger, kBytes, kFixed, kArray, kMap, kUnion, kRecord };

  Kind kind = Kind::kNull;
  size_t width = 0;  // Bytes of a kFixed. Floats and booleans, never used, are read as kFixed too.
  std::vector<const AvroType*> children;
  std::vector<std::string> names;  // Of a record's fields.
};

namespace {

using Kind = AvroType::Kind;

constexpr std::string_view kMagic("Obj\x01", 4);
constexpr size_t kMarkerBytes = 16;
constexpr size_t kBlockBytes = 256 << 10;
constexpr size_t kMaxBlockBytes = 256 << 20;
constexpr size_t kMaxFileBytes = 1 << 30;  // Once decompressed.
constexpr size_t kMaxRecordValues = 4 << 20;
constexpr int kMaxDepth = 32;
constexpr int kZstdChecksumFlag = 201;  // ZSTD_c_checksumFlag.

int64_t ReadLong(ByteReader& in) {
  const uint64_t zigzag = in.Varint();
  return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
}

std::string_view ReadBytes(ByteReader& in) { return in.Bytes(ReadLong(in)); }

void PutLong(std::string& out, int64_t value) {
  PutVarint(out, static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
}

// Arrays and maps come in blocks, and a negative count is followed by the block's size.
template <typename ReadItem>
void ForEachItem(ByteReader& in, ReadItem read_item) {
  while (const int64_t header = ReadLong(in)) {
    if (header < 0) ReadLong(in);
    const auto count = header < 0 ? -static_cast<uint64_t>(header) : static_cast<uint64_t>(header);
    if (count > in.remaining()) {
      Fail(Errc::kCorrupt, "{} items cannot fit in {} bytes", count, in.remaining());
    }
    for (uint64_t i = 0; i < count; ++i) read_item();
  }
}

const uint8_t* Unsigned(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

std::string Inflate(std::string_view input, arrow::util::Codec& codec) {
  const auto stream = Unwrap(codec.MakeDecompressor());
  std::string output(4 * input.size() + 1024, '\0');
  size_t size = 0;
  while (!stream->IsFinished()) {
    if (size == output.size()) output.resize(2 * size);
    const auto step = Unwrap(stream->Decompress(std::ssize(input), Unsigned(input),
                                                static_cast<int64_t>(output.size() - size),
                                                reinterpret_cast<uint8_t*>(&output[size])),
                             "Avro block", Errc::kCorrupt);
    input.remove_prefix(step.bytes_read);
    size += step.bytes_written;
    if (size > kMaxBlockBytes ||
        (step.bytes_read + step.bytes_written == 0 && !stream->IsFinished())) {
      Fail(Errc::kCorrupt, "an Avro block is cut short, or expands beyond 256 MiB");
    }
  }
  output.resize(size);
  return output;
}

std::string Decompress(std::string_view block, std::string_view codec) {
  using arrow::util::Codec;
  if (codec == "null") return std::string(block);
  if (codec == "zstandard") return Inflate(block, *Unwrap(Codec::Create(arrow::Compression::ZSTD)));
  if (codec == "deflate") {
    arrow::util::GZipCodecOptions raw;
    raw.gzip_format = arrow::util::GZipFormat::DEFLATE;
    return Inflate(block, *Unwrap(Codec::Create(arrow::Compression::GZIP, raw)));
  }
  if (codec != "snappy") Fail(Errc::kUnsupported, "the Avro codec '{}' is not supported", codec);
  const uint64_t size = ByteReader(block).Varint();
  if (size > std::min(kMaxBlockBytes, 32 * block.size()) || block.size() < 4) {
    Fail(Errc::kCorrupt, "impossible Snappy block");
  }
  const auto checksum = ByteReader(block.substr(block.size() - 4)).Big<uint32_t>();
  block.remove_suffix(4);
  std::string output(size, '\0');
  Unwrap(Unwrap(Codec::Create(arrow::Compression::SNAPPY))
             ->Decompress(std::ssize(block), Unsigned(block), std::ssize(output),
                          reinterpret_cast<uint8_t*>(output.data())),
         "Avro block", Errc::kCorrupt);
  if (Crc32(output) != checksum) Fail(Errc::kCorrupt, "an Avro block has a wrong checksum");
  return output;
}

[[noreturn]] void FailType(std::string_view expected) {
  Fail(Errc::kCorrupt, "a field that must be {} is missing or has another type", expected);
}

class AvroSchema {
 public:
  explicit AvroSchema(std::string_view text)
      : root_(ReadJson(text, Errc::kCorrupt, [&](const Json& json) { return Parse(json); })) {}

  const AvroType& root() const { return *root_; }

 private:
  const AvroType* Parse(const Json& json) {
    if (json.is_string()) return Named(json);
    AvroType& type = types_.emplace_back();
    if (json.is_array()) {
      type.kind = Kind::kUnion;
      for (const Json& branch : json) type.children.push_back(Parse(branch));
      return &type;
    }
    const Json& kind = json.at("type");
    if (json.contains("name")) named_[ShortName(json["name"])] = &type;
    if (kind == "record") {
      type.kind = Kind::kRecord;
      for (const Json& field : json.at("fields")) {
        type.names.push_back(field.at("name"));
        type.children.push_back(Parse(field.at("type")));
      }
    } else if (kind == "array") {
      type = {.kind = Kind::kArray, .children = {Parse(json.at("items"))}};
    } else if (kind == "map") {
      type = {.kind = Kind::kMap, .children = {Parse(json.at("values"))}};
    } else if (kind == "fixed") {
      type = {Kind::kFixed, static_cast<size_t>(GetInteger<int32_t>(json, "size"))};
    } else {
      type = kind == "enum" ? AvroType{Kind::kInteger} : *Parse(kind);
    }
    return &type;
  }

  static std::string ShortName(const std::string& name) { return name.substr(name.rfind('.') + 1); }

  const AvroType* Named(const std::string& name) {
    static const std::map<std::string, AvroType> kPrimitives = {
        {"null", {Kind::kNull}},    {"boolean", {Kind::kFixed, 1}}, {"int", {Kind::kInteger}},
        {"long", {Kind::kInteger}}, {"float", {Kind::kFixed, 4}},   {"double", {Kind::kFixed, 8}},
        {"bytes", {Kind::kBytes}},  {"string", {Kind::kBytes}}};
    if (const auto found = kPrimitives.find(name); found != kPrimitives.end()) {
      return &found->second;
    }
    const auto found = named_.find(ShortName(name));
    if (found == named_.end()) Fail(Errc::kCorrupt, "unknown Avro type '{}'", name);
    return found->second;
  }

  std::deque<AvroType> types_;
  std::map<std::string, const AvroType*> named_;
  const AvroType* root_;
};

// Parsing the schema takes most of the time of reading a small manifest, and all of a table's
// manifests share a few schemas. Each thread keeps its own, so that no lock is held at a fork.
std::shared_ptr<const AvroSchema> CachedSchema(std::string_view text) {
  constexpr size_t kMaxSchemas = 8;
  constexpr size_t kMaxTextBytes = 16 << 10;
  thread_local std::map<std::string, std::shared_ptr<const AvroSchema>, std::less<>> schemas;
  if (const auto found = schemas.find(text); found != schemas.end()) return found->second;
  auto schema = std::make_shared<const AvroSchema>(text);
  if (schemas.size() == kMaxSchemas) schemas.clear();
  if (text.size() <= kMaxTextBytes) schemas.emplace(text, schema);
  return schema;
}

}  // namespace

class AvroDecoder {
 public:
  explicit AvroDecoder(std::string_view schema) : schema_(CachedSchema(schema)) {}

  void DecodeBlock(std::string_view block, uint64_t records,
                   const std::function<void(const AvroValue&)>& visit) {
    ByteReader in(block);
    allowance_ = 16 * (block.size() + 1);
    for (uint64_t i = 0; i < records; ++i) {
      record_values_ = 0;
      visit(Decode(schema_->root(), in, 0));
    }
    if (in.remaining() > 0) Fail(Errc::kCorrupt, "an Avro block has bytes after its last record");
  }

 private:
  AvroValue Decode(const AvroType& type, ByteReader& in, int depth) {
    if (depth > kMaxDepth || allowance_-- == 0) {
      Fail(Errc::kCorrupt, "the Avro data nests too deeply, or has more values than bytes");
    }
    if (++record_values_ > kMaxRecordValues) {
      Fail(Errc::kCorrupt, "an Avro record has more than {} values", kMaxRecordValues);
    }
    AvroValue out;
    out.type_ = &type;
    std::vector<AvroValue> items;
    switch (type.kind) {
      case Kind::kNull:
        return out;
      case Kind::kInteger:
        out.value_ = ReadLong(in);
        return out;
      case Kind::kBytes:
      case Kind::kFixed:
        out.value_ = type.kind == Kind::kBytes ? ReadBytes(in) : in.Bytes(type.width);
        return out;
      case Kind::kUnion: {
        const auto branch = static_cast<uint64_t>(ReadLong(in));
        if (branch >= type.children.size()) Fail(Errc::kCorrupt, "no union branch {}", branch);
        return Decode(*type.children[branch], in, depth + 1);
      }
      case Kind::kArray:
      case Kind::kMap:
        ForEachItem(in, [&] {
          if (type.kind == Kind::kMap) ReadBytes(in);
          items.push_back(Decode(*type.children[0], in, depth + 1));
        });
        break;
      case Kind::kRecord:
        items.reserve(type.children.size());
        for (const AvroType* field : type.children) items.push_back(Decode(*field, in, depth + 1));
        break;
    }
    out.value_ = std::move(items);
    return out;
  }

  std::shared_ptr<const AvroSchema> schema_;
  // Values that the block may still yield. Nulls take no bytes, so the block's size alone would not
  // stop a damaged file from decoding for ever.
  size_t allowance_ = 0;
  size_t record_values_ = 0;
};

const AvroValue& AvroValue::operator[](std::string_view name) const {
  static const AvroValue kAbsent;
  if (type_ == nullptr || type_->kind != Kind::kRecord) FailType("a record");
  const auto found = std::ranges::find(type_->names, name);
  return found == type_->names.end() ? kAbsent : items()[found - type_->names.begin()];
}

const std::vector<AvroValue>& AvroValue::items() const {
  const auto* items = std::get_if<std::vector<AvroValue>>(&value_);
  if (items == nullptr) FailType("an array");
  return *items;
}

void AvroValue::Read(int64_t& out) const {
  if (!std::holds_alternative<int64_t>(value_)) FailType("an integer");
  out = std::get<int64_t>(value_);
}

void AvroValue::Read(int32_t& out) const {
  const auto wide = As<int64_t>();
  if (!std::in_range<int32_t>(wide)) FailType("a 32-bit integer");
  out = static_cast<int32_t>(wide);
}

void AvroValue::Read(std::string& out) const {
  if (!std::holds_alternative<std::string_view>(value_)) FailType("a string");
  out = std::get<std::string_view>(value_);
}

void ReadAvroFile(std::string_view bytes, const std::function<void(const AvroValue&)>& visit) {
  if (!bytes.starts_with(kMagic)) Fail(Errc::kCorrupt, "not an Avro file");
  ByteReader in(bytes.substr(kMagic.size()));
  std::map<std::string_view, std::string_view> header = {{"avro.codec", "null"}};
  ForEachItem(in, [&] {
    const std::string_view key = ReadBytes(in);
    header[key] = ReadBytes(in);
  });
  const std::string_view marker = in.Bytes(kMarkerBytes);
  AvroDecoder decoder(header["avro.schema"]);
  for (size_t total = 0; in.remaining() > 0;) {
    const int64_t records = ReadLong(in);
    const std::string block = Decompress(ReadBytes(in), header["avro.codec"]);
    if (in.Bytes(kMarkerBytes) != marker) Fail(Errc::kCorrupt, "an Avro block marker is damaged");
    total += block.size();
    if (total > kMaxFileBytes) Fail(Errc::kCorrupt, "the Avro file expands beyond 1 GiB");
    decoder.DecodeBlock(block, records, visit);
  }
}

AvroWriter::AvroWriter(std::string_view schema_json) : marker_(RandomBytes(kMarkerBytes)) {
  PutAll(2, "avro.schema", schema_json, "avro.codec", "zstandard", 0);
  file_ = std::string(kMagic) + std::exchange(block_, {}) + marker_;
}

void AvroWriter::Put(int64_t value) { PutLong(block_, value); }

void AvroWriter::Put(std::string_view bytes) {
  Put(std::ssize(bytes));
  block_ += bytes;
}

bool AvroWriter::PutPresence(bool present) {
  Put(present ? 1 : 0);
  return present;
}

void AvroWriter::EndRecord() {
  ++block_records_;
  if (block_.size() >= kBlockBytes) FlushBlock();
}

void AvroWriter::FlushBlock() {
  if (block_records_ == 0) return;
  arrow::util::ZstdCodecOptions options;
  options.compression_context_params = {{kZstdChecksumFlag, 1}};
  const auto codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::ZSTD, options));
  std::string packed(codec->MaxCompressedLen(std::ssize(block_), Unsigned(block_)), '\0');
  packed.resize(Unwrap(codec->Compress(std::ssize(block_), Unsigned(block_), std::ssize(packed),
                                       reinterpret_cast<uint8_t*>(packed.data()))));
  PutLong(file_, std::exchange(block_records_, 0));
  PutLong(file_, std::ssize(packed));
  file_ += packed + marker_;
  block_.clear();
}

std::string AvroWriter::Finish() {
  FlushBlock();
  return std::move(file_);
}

}  // namespace lakevec
