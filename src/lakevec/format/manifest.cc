#include "lakevec/format/manifest.h"

#include <algorithm>

#include "lakevec/base/error.h"
#include "lakevec/base/text.h"
#include "lakevec/format/avro.h"
#include "lakevec/format/file_name.h"
#include "lakevec/format/meta_fields.h"

namespace lakevec {
namespace {

constexpr int32_t kManifestVersion = 2;
constexpr int32_t kIndexManifestVersion = 1;

// The Avro schemas. Java checks the number, order and types of the fields.
using AvroFields = std::vector<std::pair<std::string_view, std::string>>;

constexpr const char* kInt = R"("int")";
constexpr const char* kLong = R"("long")";
constexpr const char* kBytes = R"("bytes")";
constexpr const char* kString = R"("string")";
constexpr const char* kMillis = R"({"type":"long","logicalType":"timestamp-millis"})";

std::string NullableType(const std::string& type) { return R"(["null",)" + type + "]"; }

// A record is named after the `path` of fields that leads to it.
std::string RecordOf(const AvroFields& fields, std::string_view path = "") {
  std::vector<std::string> items;
  for (const auto& [name, type] : fields) {
    items.push_back(fmt::format(R"({{"name":"{}","type":{}{}}})", name, type,
                                type.starts_with('[') ? R"(,"default":null)" : ""));
  }
  return fmt::format(R"({{"type":"record","name":"record{}",{}"fields":[{}]}})", path,
                     path.empty() ? R"("namespace":"org.apache.paimon.avro.generated",)" : "",
                     Join(items, ","));
}

template <typename T>
std::string TypeOf(const std::string& path, Form form = Form::kPlain);

template <RecordType Record>
AvroFields AppendFieldsOf(AvroFields fields, const std::string& path = "",
                          std::string_view first_absent = "") {
  const Record blank;
  ForEachFieldBefore(first_absent, blank, [&]<typename T>(const char* name, const T&, Form form) {
    if (form == Form::kNotInManifests) return;
    fields.emplace_back(name, TypeOf<T>(fmt::format("{}_{}", path, name), form));
  });
  return fields;
}

// The Avro schema of a member of C++ type T.
template <typename T>
std::string TypeOf(const std::string& path, Form form) {
  if constexpr (OptionalType<T>) {
    return NullableType(TypeOf<typename T::value_type>(path, form));
  } else if constexpr (ArrayType<T>) {
    const std::string item = TypeOf<typename T::value_type>(path);
    return fmt::format(R"({{"type":"array","items":{}}})",
                       RecordType<typename T::value_type> ? NullableType(item) : item);
  } else if constexpr (RecordType<T>) {
    return RecordOf(AppendFieldsOf<T>({}, path), path);
  } else if constexpr (std::same_as<T, std::string>) {
    return form == Form::kBytes ? kBytes : kString;
  } else {
    return form == Form::kMillis ? kMillis : sizeof(T) == sizeof(int64_t) ? kLong : kInt;
  }
}

std::string ManifestSchema() {
  return RecordOf({{"_VERSION", kInt},
                   {"_KIND", kInt},
                   {"_PARTITION", kBytes},
                   {"_BUCKET", kInt},
                   {"_TOTAL_BUCKETS", kInt},
                   {"_FILE", TypeOf<DataFileMeta>("__FILE")}});
}

std::string ManifestListSchema(std::string_view first_absent) {
  return RecordOf(AppendFieldsOf<ManifestMeta>({{"_VERSION", kInt}}, "", first_absent));
}

std::string IndexManifestSchema() {
  return RecordOf(AppendFieldsOf<IndexFileMeta>(
      {{"_VERSION", kInt}, {"_KIND", kInt}, {"_PARTITION", kBytes}, {"_BUCKET", kInt}}));
}

template <typename T>
void Put(AvroWriter& out, const T& value) {
  if constexpr (OptionalType<T>) {
    if (out.PutPresence(value.has_value())) Put(out, *value);
  } else if constexpr (ArrayType<T>) {
    out.PutArray(value, [&]<typename Item>(const Item& item) {
      if (RecordType<Item>) out.PutPresence(true);
      Put(out, item);
    });
  } else if constexpr (RecordType<T>) {
    ForEachField(value, [&](const char* /*name*/, const auto& member, Form form = Form::kPlain) {
      if (form != Form::kNotInManifests) Put(out, member);
    });
  } else {
    out.Put(value);
  }
}

template <typename T>
void Get(const AvroValue& in, T& value) {
  if constexpr (OptionalType<T>) {
    if (!in.is_null()) Get(in, value.emplace());
  } else if constexpr (ArrayType<T>) {
    for (const AvroValue& item : in.items()) Get(item, value.emplace_back());
  } else if constexpr (RecordType<T>) {
    ForEachField(value, [&](const char* name, auto& member, Form form = Form::kPlain) {
      try {
        if (form != Form::kNotInManifests) Get(in[name], member);
      } catch (const Error& error) {
        Fail(error.code(), "{}: {}", name, error.what());
      }
    });
  } else {
    value = in.As<T>();
  }
}

BucketId GetBucket(const AvroValue& record) {
  return {record["_PARTITION"].As<std::string>(), record["_BUCKET"].As<int32_t>()};
}

template <typename Meta>
Meta GetFile(const AvroValue& record) {
  Meta meta;
  Get(record, meta);
  CheckFileName(meta.name);
  return meta;
}

DataFileMeta GetDataFile(const AvroValue& record) {
  auto file = GetFile<DataFileMeta>(record);
  file.CheckUsable();
  return file;
}

template <typename T, typename Decode>
std::vector<T> DecodeRecords(std::string_view bytes, int32_t version, Decode decode) {
  if (bytes.starts_with("ORC") || bytes.starts_with("PAR1")) {
    Fail(Errc::kUnsupported, "only Avro manifests are supported (manifest.format)");
  }
  std::vector<T> records;
  ReadAvroFile(bytes, [&](const AvroValue& record) {
    if (const auto found = record["_VERSION"].As<int32_t>(); found != version) {
      Fail(Errc::kUnsupported, "manifest version {} is not supported; expected {}", found, version);
    }
    records.push_back(decode(record));
  });
  return records;
}

bool IsDelete(const AvroValue& record) {
  const auto kind = record["_KIND"].As<int32_t>();
  if (kind != 0 && kind != 1) Fail(Errc::kCorrupt, "_KIND is {}, expected 0 or 1", kind);
  return kind == 1;
}

}  // namespace

void DataFileMeta::CheckUsable() const {
  for (const std::string& extra : extra_files) CheckFileName(extra);
  if (!std::in_range<int32_t>(rows) || rows < 0 || level < 0) {
    Fail(Errc::kCorrupt, "{} claims {} rows at level {}", name, rows, level);
  }
}

std::string EncodeManifest(std::span<const ManifestEntry> entries) {
  static const std::string kSchema = ManifestSchema();
  AvroWriter out(kSchema);
  for (const ManifestEntry& entry : entries) {
    out.PutAll(kManifestVersion, entry.deleted ? 1 : 0, entry.bucket.partition, entry.bucket.bucket,
               entry.total_buckets);
    Put(out, entry.file);
    out.EndRecord();
  }
  return out.Finish();
}

std::vector<ManifestEntry> DecodeManifest(std::string_view bytes) {
  return DecodeRecords<ManifestEntry>(bytes, kManifestVersion, [](const AvroValue& record) {
    return ManifestEntry{IsDelete(record), GetBucket(record),
                         record["_TOTAL_BUCKETS"].As<int32_t>(), GetDataFile(record["_FILE"])};
  });
}

std::string EncodeManifestList(std::span<const ManifestMeta> manifests) {
  // Paimon 2.1 added two fields. A list without sidecars keeps the form that every release knows.
  constexpr std::string_view kFirstAdded = "_TOTAL_BUCKETS";
  static const std::string kSchema = ManifestListSchema(kFirstAdded);
  static const std::string kSchemaWithSidecars = ManifestListSchema("");
  const bool has_sidecars = std::ranges::any_of(
      manifests, [](const ManifestMeta& meta) { return meta.extra_files.has_value(); });
  AvroWriter out(has_sidecars ? kSchemaWithSidecars : kSchema);
  for (const ManifestMeta& meta : manifests) {
    out.Put(kManifestVersion);
    ForEachFieldBefore(
        has_sidecars ? "" : kFirstAdded, meta,
        [&](const char* /*name*/, const auto& member, Form /*form*/) { Put(out, member); });
    out.EndRecord();
  }
  return out.Finish();
}

std::vector<ManifestMeta> DecodeManifestList(std::string_view bytes) {
  return DecodeRecords<ManifestMeta>(bytes, kManifestVersion, [](const AvroValue& record) {
    auto meta = GetFile<ManifestMeta>(record);
    for (const std::string& extra : meta.extra_files.value_or(std::vector<std::string>())) {
      CheckFileName(extra);
    }
    return meta;
  });
}

std::string EncodeIndexManifest(std::span<const IndexEntry> entries) {
  static const std::string kSchema = IndexManifestSchema();
  AvroWriter out(kSchema);
  for (const auto& [bucket, file] : entries) {
    out.PutAll(kIndexManifestVersion, 0, bucket.partition, bucket.bucket);
    Put(out, file);
    out.EndRecord();
  }
  return out.Finish();
}

std::vector<IndexEntry> DecodeIndexManifest(std::string_view bytes) {
  return DecodeRecords<IndexEntry>(bytes, kIndexManifestVersion, [](const AvroValue& record) {
    if (IsDelete(record)) Fail(Errc::kCorrupt, "an index manifest may only add files");
    return IndexEntry{GetBucket(record), GetFile<IndexFileMeta>(record)};
  });
}

}  // namespace lakevec
