#include "targets.h"

#include <arrow/array/array_base.h>
#include <arrow/record_batch.h>

#include <cmath>
#include <map>

#include "lakevec/ann/core/calibration.h"
#include "lakevec/ann/open_index.h"
#include "lakevec/base/bytes.h"
#include "lakevec/base/text.h"
#include "lakevec/filter/evaluator.h"
#include "lakevec/format/avro.h"
#include "lakevec/format/binary_row.h"
#include "lakevec/format/deletion_vector.h"
#include "lakevec/format/side_manifest.h"
#include "lakevec/format/source_meta.h"
#include "lakevec/ingest/convert.h"
#include "lakevec/ingest/files/input_files.h"
#include "lakevec/ingest/new_columns.h"
#include "lakevec/io/checksum.h"
#include "lakevec/search/candidates.h"
#include "lakevec/search/splits.h"
#include "lakevec/text/text_index_builder.h"
#include "lakevec/text/text_ranker.h"

namespace lakevec::fuzz {
namespace {

void Expect(bool holds, const char* what) {
  if (!holds) Fail(Errc::kInternal, "{}", what);
}

// Whether `parse` took its input.
bool Takes(const std::function<void()>& parse) try {
  parse();
  return true;
} catch (const Error& error) {
  if (error.code() == Errc::kInternal) throw;
  return false;
}

// Each gets its turn.
bool AnyTakes(std::initializer_list<std::function<void()>> parsers) {
  return std::ranges::count_if(parsers, Takes) > 0;
}

// A column of each type, named c0, c1 and so on.
const Schema& EveryType() {
  static const Schema kSchema = [] {
    Schema schema;
    for (const std::string& type :
         SplitText("BOOLEAN;TINYINT;SMALLINT;INT;BIGINT;FLOAT;DOUBLE;DECIMAL("
                   "30,10);DECIMAL(5,2);STRING;BYTES;"
                   "DATE;TIME;TIMESTAMP(9);TIMESTAMP_LTZ(3);ARRAY<INT>;MAP<STRING,ROW<a DATE>>",
                   ';')) {
      schema.AddField("c" + std::to_string(schema.fields.size()), DataType::Parse(type));
    }
    return schema;
  }();
  return kSchema;
}

bool Avro(std::string_view bytes) {
  return AnyTakes({[&] { ReadAvroFile(bytes, [](const AvroValue&) {}); },
                   [&] {
                     const auto entries = DecodeManifest(bytes);
                     Expect(DecodeManifest(EncodeManifest(entries)) == entries,
                            "a manifest changed");
                   },
                   [&] { DecodeManifestList(bytes); }, [&] { DecodeIndexManifest(bytes); }});
}

// A count, a byte for the type of each field, and the row.
bool Row(std::string_view bytes) {
  return Takes([&] {
    ByteReader in(bytes);
    std::vector<DataType> types;
    for (const uint8_t code : in.Bytes(in.Little<uint8_t>())) {
      types.push_back(EveryType().fields[code % EveryType().fields.size()].type);
    }
    const std::vector<Datum> values = DecodeRow(types, in.Bytes(in.remaining()));
    const std::string encoded = EncodeRow(types, values);
    const std::vector<Datum> again = DecodeRow(types, encoded);
    for (size_t i = 0; i < types.size(); ++i) {
      Expect(FormatDatum(types[i], values[i]) == FormatDatum(types[i], again[i]),
             "a value changed");
    }
    BucketOf(encoded, 7);
  });
}

bool Splits(std::string_view bytes) {
  return AnyTakes(
      {[&] { SplitToJson(bytes); },
       [&] {
         const VectorSplit split = VectorSplit::Decode(bytes);
         Expect(VectorSplit::Decode(split.Encode()) == split, "a split changed");
       },
       [&] {
         const SegmentSplit split = SegmentSplit::Decode(bytes);
         Expect(SegmentSplit::Decode(split.Encode()) == split, "a segment split changed");
       },
       [&] { SourceMeta::Decode(bytes); },
       [&] { WorkerCandidates::Merge(std::vector(2, WorkerCandidates::Decode(bytes))); }});
}

bool Payloads(std::string_view bytes) {
  return Takes([&] {
    Runtime runtime{ThreadPool(1), MemoryBudget(64 << 20)};
    Context context(nullptr, runtime);
    const auto index = OpenIndex(MemorySource("payload", {bytes}), 1 << 20);
    const std::vector<float> query(index->facts().dim, 0.5F);
    Shortlists found(1, 5);
    index->Search(context, {query.data(), 1, query.size()},
                  {.width = 2, .k = 5, .confidence = 100, .rerank_margin = 0.1F}, found);
    index->CheckStructure(context);
  });
}

std::vector<TextHit> SearchText(Context& context, const IndexedText& text, const TextQuery& query) {
  const QueryWeights weights = TextStatistics().Weigh({&text, 1}, query);
  return RankText(context, {&text, 1}, query, weights, 3).hits;
}

// A search works around damage that CheckStructure can find, so it must meet no other.
bool TextIndexes(std::string_view bytes) {
  Runtime runtime{ThreadPool(1), MemoryBudget(64 << 20)};
  Context context(nullptr, runtime);
  std::shared_ptr<const TextIndex> index;
  if (!Takes([&] { index = std::make_shared<TextIndex>(MemorySource("text", {bytes})); }))
    return false;
  const auto hidden = std::make_shared<Bitmap>(index->rows());
  for (size_t row = 1; row < index->rows(); row += 5) hidden->Set(row);
  const bool is_whole = Takes([&] { index->CheckStructure(context); });
  for (const TextMatching matching : {TextMatching(), {.all_words = true}, {.phrases = true}}) {
    const TextQuery query = QueryParser(kDefaultLanguage, matching).Parse("\"a b\" c v1.2");
    const bool was_searched = Takes([&] {
      for (const TextHit& hit : SearchText(context, {index, hidden}, query))
        Expect(hit.row < index->rows() && !hidden->Test(hit.row), "a hit is no live row");
    });
    Expect(was_searched || !is_whole, "a search met damage that the check did not");
  }
  return is_whole;
}

// Any bytes are a text, and a text that has words finds itself.
bool Texts(std::string_view bytes) {
  Runtime runtime{ThreadPool(1), MemoryBudget(256 << 20)};
  Context context(nullptr, runtime);
  const std::string language = bytes.size() % 2 == 0 ? "english" : "spanish";
  return Takes([&] {
    TextIndexBuilder builder(context, language);
    builder.Add({&bytes, 1});
    StringSink file;
    builder.Write(file);
    const auto index = std::make_shared<TextIndex>(MemorySource("text", {file.bytes}));
    const TextQuery query = QueryParser(language, {.all_words = true}).Parse(bytes);
    Expect(SearchText(context, {index}, query).size() == (index->lengths()[0] > 0 ? 1 : 0),
           "a text did not find itself");
    QueryParser(language, {.phrases = true}).Parse(bytes);
  });
}

// Also as a body in a good frame, since no mutation would get past the checksum.
bool Deletions(std::string_view bytes) {
  const auto read = [](const std::string& file, size_t length) {
    ReadDeletionVector(*MemorySource("deletions", {file}),
                       {"data", 0, static_cast<int32_t>(length)}, 200'000);
  };
  std::string framed;
  PutBig<uint32_t>(framed, bytes.size());
  PutBig(framed.append(bytes), Crc32(bytes));
  return AnyTakes({[&] { read(framed, bytes.size()); }, [&] { read(framed, framed.size()); },
                   [&] { read(std::string(bytes), bytes.size()); }});
}

bool Schemas(std::string_view bytes) {
  return AnyTakes(
      {[&] {
         const Definition definition(Schema::Decode(bytes));
         definition.ArrowSchema(definition.Select(std::nullopt));
         definition.schema.Encode();
         definition.CheckWritable();
       },
       [&] { Snapshot::Decode(bytes).Encode(); },
       [&] {
         const Properties properties = DecodeProperties(bytes, Errc::kCorrupt);
         Calibration::FromProperties(properties).ChooseRerankCount(10, 0.9, IndexType::kIvfSq);
       },
       [&] { SideColumn::Decode(bytes).Encode(); }, [&] { DataType::Parse(bytes).ToString(); }});
}

// Rows of EveryType(), with its extremes and a null. The nested columns are blank.
Column ExtremeColumn(size_t column) {
  const DataType& type = EveryType().fields[column].type;
  constexpr size_t kRows = 4;
  if (type.is_nested()) {
    DataType present = type;
    present.nullable = false;
    return BlankColumn(present, kRows);
  }
  std::vector<Datum> values = {int64_t{0}, int64_t{INT64_MAX}, int64_t{INT64_MIN}};  // Cut to fit.
  if (type.kind == TypeKind::kTime) values = {int64_t{0}, int64_t{1}, int64_t{86'399'999}};
  if (type.is_real()) values = {-0.0, -HUGE_VAL, std::nan("")};
  if (type.is_text() || type.is_bytes()) {
    values = {std::string_view(""), std::string_view("é1"),
              std::string_view(R"({"a": [1, {"b": null}]})")};
  }
  if (type.kind == TypeKind::kDecimal || type.is_timestamp()) {
    const Int128 most =
        type.is_timestamp() ? Int128{2'900'000} * kNanosPerDay : PowerOfTen(type.size) - 1;
    values = {Int128{0}, most, -most};
  }
  values.resize(kRows);
  return BuildColumn(type, values);
}

bool Filters(std::string_view bytes) {
  const Literal text{Literal::Kind::kText, "2026-01-31"};
  const Literal list{Literal::Kind::kList, "", {{Literal::Kind::kNumber, "1e30"}, {}}};
  const auto run = [&](std::vector<Literal> params) {
    const Filter filter({std::string(bytes), std::move(params)}, EveryType());
    const bool may_match = MayMatch(filter.predicate(), [](size_t) { return Bounds(); });
    // One row at a time, so that an error in one does not spare the others.
    Evaluator evaluator(ExtremeColumn);
    for (const uint32_t row : {0, 1, 2, 3}) {
      Takes([&] {
        Expect(evaluator.Passing(filter.predicate(), {row}).empty() || may_match,
               "a row was pruned");
      });
    }
  };
  return AnyTakes({[&] { run({}); }, [&] { run({text, list}); }});
}

// Parquet, Arrow and the codecs are Arrow's to fuzz.
bool Inputs(std::string_view bytes) {
  for (const char* magic : {"PAR1", "ARROW1", "\xFF\xFF\xFF\xFF", "\x1F\x8B", "\x28\xB5", "BZh"}) {
    if (bytes.starts_with(magic)) return false;
  }
  return Takes([&] {
    const ReadOptions options(Properties{{"on_bad_rows", "skip"}});
    std::vector inputs = {StreamInput(OpenFile(MemorySource("", {bytes}), "", options), options)};
    CreateRequest request;
    Schema schema;
    AddColumns(inputs, request, schema);
    const std::vector<Field>& others = EveryType().fields;
    ForEachSlice(inputs, [&](const InputSlice& slice, int64_t /*before*/) {
      for (int c = 0; c < slice.batch->num_columns(); ++c) {
        Takes([&] { ConvertColumn(slice, c, others[(bytes.size() + c) % others.size()]); });
        // Row labels become the first columns, and the vectors of a matrix the last.
        const size_t width = slice.batch->num_columns();
        if (schema.fields.size() < width) continue;  // Numbered columns became one vector.
        const size_t place = slice.is_matrix ? (c + width - 1) % width : c;
        const Column column =
            ConvertColumn(slice, c, schema.fields[schema.fields.size() - width + place]);
        Unwrap(column->ValidateFull());
      }
    });
  });
}

const std::map<std::string, bool (*)(std::string_view)> kTargets = {
    {"avro", Avro},        {"deletions", Deletions},
    {"filter", Filters},   {"input", Inputs},
    {"payload", Payloads}, {"row", Row},
    {"schema", Schemas},   {"split", Splits},
    {"text", Texts},       {"text-index", TextIndexes}};

}  // namespace

bool Feed(const std::string& target, std::string_view bytes) { return kTargets.at(target)(bytes); }

}  // namespace lakevec::fuzz
