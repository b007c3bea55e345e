#include "lakevec/format/datum.h"
#include "lakevec/format/json.h"
#include "lakevec/format/meta_fields.h"
#include "lakevec/format/split.h"

namespace lakevec {
namespace {

template <typename T>
Json Describe(const T& value, Form form = Form::kPlain, std::string_view first_absent = "") {
  if constexpr (OptionalType<T>) {
    return value ? Describe(*value, form) : Json();
  } else if constexpr (ArrayType<T>) {
    Json items = Json::array();
    for (const auto& item : value) items.push_back(Describe(item, form, first_absent));
    return items;
  } else if constexpr (RecordType<T>) {
    Json record;
    ForEachFieldBefore(first_absent, value, [&](const char* name, const auto& member, Form own) {
      record[name] = Describe(member, own);
    });
    return record;
  } else if constexpr (std::same_as<T, std::string>) {
    return form == Form::kBytes ? FormatDatum({TypeKind::kVarBinary}, std::string_view(value))
                                : value;
  } else if constexpr (std::same_as<T, PositionRange>) {
    return {value.first, value.last};
  } else if constexpr (std::same_as<T, DeletionFile>) {
    return {{"path", value.path},
            {"offset", value.offset},
            {"length", value.length},
            {"cardinality", Describe(value.cardinality)}};
  } else {
    return value;
  }
}

Json DescribeData(const DataSplit& split) {
  return {{"version", split.version},
          {"snapshotId", split.snapshot_id},
          {"partition", Describe(split.bucket.partition, Form::kBytes)},
          {"bucket", split.bucket.bucket},
          {"bucketPath", split.bucket_path},
          {"totalBuckets", Describe(split.total_buckets)},
          {"dataFiles", Describe(split.files, Form::kPlain, split.first_absent_field())},
          {"deletionFiles", Describe(split.deletion_files)},
          {"isStreaming", split.streaming},
          {"rawConvertible", split.raw_convertible}};
}

}  // namespace

std::string ToJson(const DataSplit& split) { return WriteReport(DescribeData(split), 2); }

std::string ToJson(const VectorSplit& split) {
  Json ranges = Json::object();
  for (const auto& [name, own] : split.row_ranges) ranges[name] = Describe(own);
  return WriteReport({{"dataSplit", DescribeData(split.data)},
                      {"payloads", Describe(split.payloads)},
                      {"rowRanges", ranges}},
                     2);
}

std::string ToJson(const SegmentSplit& split) {
  Json buckets = Json::array();
  for (const DataSplit& bucket : split.buckets) buckets.push_back(DescribeData(bucket));
  return WriteReport({{"snapshotId", split.snapshot_id},
                      {"plan", split.plan},
                      {"number", split.number},
                      {"column", Json::parse(split.column.Encode())},
                      {"dataSplits", buckets}},
                     2);
}

std::string ToJson(const IndexedSplit& split) {
  return WriteReport({{"dataSplit", DescribeData(split.data)},
                      {"rowRanges", Describe(split.ranges)},
                      {"scores", Describe(split.scores)}},
                     2);
}

std::string SplitToJson(std::string_view bytes) {
  const auto to_json = [](const auto& split) { return ToJson(split); };
  return bytes.starts_with(kFrameMagic) ? std::visit(to_json, DecodeFramed(bytes))
                                        : std::visit(to_json, DecodeSearchSplit(bytes));
}

}  // namespace lakevec
