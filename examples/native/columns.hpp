// Plain vectors as a one-batch Arrow stream. A real program gets its streams from Arrow, nanoarrow,
// DuckDB or its own engine; this stands in for those, so that the example needs only lakevec.
#pragma once

#include <cstdint>
#include <deque>
#include <lakevec/lakevec.hpp>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace example {

class Columns {
 public:
  Columns& Integers(std::string name, std::vector<int64_t> values) {
    const size_t rows = values.size();
    root_->children.push_back(Leaf("l", std::move(name), rows, std::move(values)));
    root_->length = rows;
    return *this;
  }

  Columns& Texts(std::string name, const std::vector<std::string>& values) {
    struct Buffers {
      std::vector<int32_t> offsets = {0};
      std::string bytes;
    };
    const auto owned = std::make_shared<Buffers>();
    for (const std::string& value : values) {
      owned->bytes += value;
      owned->offsets.push_back(static_cast<int32_t>(owned->bytes.size()));
    }
    root_->children.push_back(
        std::make_shared<Node>(Node{"u",
                                    std::move(name),
                                    values.size(),
                                    {nullptr, owned->offsets.data(), owned->bytes.data()},
                                    owned}));
    return *this;
  }

  Columns& Vectors(std::string name, size_t dim, std::vector<float> values) {
    const size_t count = values.size();
    root_->children.push_back(std::make_shared<Node>(
        Node{"+w:" + std::to_string(dim), std::move(name), count / dim, {nullptr}}));
    root_->children.back()->children.push_back(Leaf("f", "item", count, std::move(values)));
    return *this;
  }

  lakevec::Stream ToStream() const {
    struct State {
      std::shared_ptr<Node> root;
      bool done = false;
    };
    lakevec::Stream stream;
    *stream.get() = {[](ArrowArrayStream* self, ArrowSchema* out) {
                       Export(static_cast<State*>(self->private_data)->root, *out);
                       return 0;
                     },
                     [](ArrowArrayStream* self, ArrowArray* out) {
                       State& state = *static_cast<State*>(self->private_data);
                       *out = {};
                       if (!std::exchange(state.done, true)) Export(state.root, *out);
                       return 0;
                     },
                     [](ArrowArrayStream* /*self*/) -> const char* { return nullptr; },
                     [](ArrowArrayStream* self) {
                       delete static_cast<State*>(self->private_data);
                       self->release = nullptr;
                     },
                     new State{root_}};
    return stream;
  }

 private:
  struct Node {
    std::string format;
    std::string name;
    size_t length = 0;
    // The first buffer is the validity bitmap, which is left out since there are no nulls.
    std::vector<const void*> buffers = {nullptr};
    std::shared_ptr<void> values = nullptr;
    std::vector<std::shared_ptr<Node>> children = {};
  };

  template <typename T>
  static std::shared_ptr<Node> Leaf(std::string format, std::string name, size_t length,
                                    std::vector<T> values) {
    const auto owned = std::make_shared<std::vector<T>>(std::move(values));
    return std::make_shared<Node>(
        Node{std::move(format), std::move(name), length, {nullptr, owned->data()}, owned});
  }

  static void Describe(Node& node, ArrowSchema& out) {
    out.format = node.format.c_str();
    out.name = node.name.c_str();
    out.flags = ARROW_FLAG_NULLABLE;
  }
  static void Describe(Node& node, ArrowArray& out) {
    out.length = static_cast<int64_t>(node.length);
    out.n_buffers = static_cast<int64_t>(node.buffers.size());
    out.buffers = node.buffers.data();
  }

  // Struct is ArrowSchema or ArrowArray, which nest alike.
  template <typename Struct>
  static void Export(const std::shared_ptr<Node>& node, Struct& out) {
    struct Owner {
      std::shared_ptr<Node> node;
      std::deque<Struct> children = {};
      std::vector<Struct*> pointers = {};
    };
    auto* owner = new Owner{node};
    for (const auto& child : node->children) {
      Export(child, owner->children.emplace_back());
      owner->pointers.push_back(&owner->children.back());
    }
    out = {};
    Describe(*node, out);
    out.n_children = static_cast<int64_t>(owner->pointers.size());
    out.children = owner->pointers.data();
    out.private_data = owner;
    out.release = [](Struct* self) {
      const std::unique_ptr<Owner> own(static_cast<Owner*>(self->private_data));
      for (Struct& child : own->children) {
        if (child.release != nullptr) child.release(&child);
      }
      self->release = nullptr;
    };
  }

  std::shared_ptr<Node> root_ = std::make_shared<Node>(Node{"+s", ""});
};

// The values of a column of numbers without nulls.
template <typename T>
const T* Values(const lakevec::Batch& batch, int column) {
  const ArrowArray& array = *batch->children[column];
  return static_cast<const T*>(array.buffers[1]) + array.offset + batch->offset;
}

}  // namespace example
