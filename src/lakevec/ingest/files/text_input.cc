#include "lakevec/ingest/files/text_input.h"

#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <set>

#include "lakevec/base/context.h"
#include "lakevec/base/text.h"
#include "lakevec/ingest/text/column_names.h"
#include "lakevec/ingest/text/decoding.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

constexpr size_t kTextBatchBytes = 4 << 20;
constexpr int64_t kSurveyedDimensionRows = 1000;

// An object on a later line counts too, so that a stray first line becomes a bad row rather than a
// CSV header. Word vectors may start with a word such as [PAD].
bool LooksLikeJson(std::string_view text) {
  const std::string_view start = Trim(text.substr(0, 4096));
  const size_t object = start.find("\n{\"");
  const bool array = start.starts_with('[') && start.find_first_of("[]{0123456789- \t\r\n", 1) == 1;
  return start.starts_with('{') || array ||
         (object != start.npos && !start.substr(object + 3).starts_with('"'));
}

// pandas leaves the name of an unnamed index empty, and reads that back as "Unnamed: 0".
bool IsUnnamed(const std::string& name) { return name.empty() || name.starts_with("Unnamed: "); }

class TextBatchReader final : public arrow::RecordBatchReader {
 public:
  TextBatchReader(const ByteSourcePtr& source, const ReadOptions& options)
      : source_(AsUtf8(source, options.encoding)), contents_(source_->ReadAll()) {
    std::string_view text = contents_.bytes;
    while (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    const bool json = options.format.empty() ? LooksLikeJson(text) : options.format == "json";
    records_ = json ? OpenJsonRecords(text) : OpenCsvRecords(text, options);
    SurveyColumns(options);
  }

  InputBatches Describe(std::shared_ptr<arrow::RecordBatchReader> self) const {
    return {std::move(self), records_->is_matrix(), rows_, styles_};
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    std::vector<arrow::StringBuilder> cells(kept_.size());
    arrow::Int64Builder lines;
    arrow::StringBuilder problems;
    for (size_t bytes = 0; bytes < kTextBatchBytes && Next();) {
      const bool good = record_.problem.empty();
      Unwrap(lines.Append(record_.line));
      Unwrap(good ? problems.AppendNull() : problems.Append(record_.problem));
      bytes += record_.problem.size() + sizeof(int64_t);
      for (size_t c = 0; c < kept_.size(); ++c) {
        const TextCell cell =
            good && kept_[c] < record_.cells.size() ? record_.cells[kept_[c]] : TextCell();
        Unwrap(cell.present ? cells[c].Append(cell.text) : cells[c].AppendNull());
        bytes += cell.text.size() + sizeof(int64_t);
      }
    }
    const int64_t rows = lines.length();
    arrow::ArrayVector columns;
    for (arrow::StringBuilder& column : cells) columns.push_back(Unwrap(column.Finish()));
    columns.insert(columns.end(), {Unwrap(lines.Finish()), Unwrap(problems.Finish())});
    *batch = rows == 0 ? nullptr : arrow::RecordBatch::Make(schema_, rows, columns);
    return arrow::Status::OK();
  }

 private:
  bool Next() {
    ended_ = ended_ || !records_->Next(record_);
    if (ended_) return false;
    size_t bytes = 0;
    for (const TextCell& cell : record_.cells) bytes += cell.text.size();
    if (bytes > kMaxRecordBytes)
      record_.problem = "it is longer than " + FormatBytes(kMaxRecordBytes);
    if (const size_t offset = records_->offset(); offset > released_ + kTextBatchBytes) {
      source_->ReleasePages({released_, offset - released_});
      released_ = offset;
      CheckCancellation();
    }
    return true;
  }

  // Which columns are among many numbered ones, and have shown fractions. To survey all cells of
  // such dimensions would take several times as long as to load them.
  std::vector<bool> SettledDimensions(const std::vector<ColumnSurvey>& surveys) const {
    std::vector<bool> settled(surveys.size());
    for (const NumberedColumns& numbered : FindNumberedColumns(records_->names())) {
      if (numbered.columns.size() < NumberedColumns::kMany) continue;
      for (const int c : numbered.columns) settled[c] = surveys[c].ProvenDecimalMark() != 0;
    }
    return settled;
  }

  // The first pass, which counts the rows and infers each column's TextStyle.
  void SurveyColumns(const ReadOptions& options) {
    const char delimiter = records_->delimiter();
    const ColumnSurvey blank(options, delimiter == 0);
    std::vector<ColumnSurvey> surveys;
    bool counts_rows = !records_->names().empty() && IsUnnamed(records_->names()[0]);
    std::vector<bool> settled;
    for (; Next(); ++rows_) {
      surveys.resize(records_->names().size(), blank);
      if (rows_ == kSurveyedDimensionRows) settled = SettledDimensions(surveys);
      settled.resize(surveys.size());
      for (size_t c = 0; c < record_.cells.size() && record_.problem.empty(); ++c) {
        if (!settled[c]) surveys[c].Add(record_.cells[c]);
      }
      counts_rows = counts_rows && (!record_.problem.empty() || record_.cells.empty() ||
                                    ParseInt(record_.cells[0].text) == rows_);
    }
    surveys.resize(records_->names().size(), blank);
    if (records_->promised_rows().value_or(rows_) != rows_) {
      options.report->notes.push_back(fmt::format("the file has {}, but its first line promises {}",
                                                  Count(rows_, "vector"),
                                                  *records_->promised_rows()));
    }
    records_->Rewind();
    source_->ReleasePages({0, source_->size()});
    released_ = 0;
    ended_ = false;

    std::set<char> marks;
    for (const ColumnSurvey& survey : surveys) marks.insert(survey.ProvenDecimalMark());
    marks.erase(0);
    std::vector<TextStyle> styles;
    for (const ColumnSurvey& survey : surveys) {
      styles.push_back(survey.Conclude(delimiter, marks.size() == 1 ? *marks.begin() : '\0'));
    }
    if (counts_rows) styles[0].counts_rows = styles[0].key_type.is_integer();
    ChooseColumns(styles);
  }

  // Builds the schema. It drops empty columns and stale row numbers, and names the levels of an
  // unnamed index.
  void ChooseColumns(const std::vector<TextStyle>& styles) {
    const std::vector<std::string>& names = records_->names();
    arrow::FieldVector fields;
    const auto keep = [&](size_t column, const std::string& name) {
      kept_.push_back(column);
      styles_.push_back(std::make_shared<TextStyle>(styles[column]));
      fields.push_back(arrow::field(name, arrow::utf8()));
    };
    size_t end = names.size();
    if (records_->is_matrix()) keep(--end, "vector");
    const auto index = std::span(names.begin(), std::ranges::find_if_not(names, IsUnnamed));
    // Each time that pandas reads a file and saves it again, it puts new row numbers in front.
    const size_t oldest = std::ranges::find(index, "Unnamed: 0") - index.begin();
    size_t levels = 0;
    for (size_t c = 0; c < end; ++c) {
      if (IsUnnamed(names[c]) && !styles[c].type) continue;  // Spreadsheets write empty columns.
      if (c < oldest && oldest < index.size() && styles[c].key_type.is_integer()) continue;
      Require(c < index.size() || !names[c].empty(),
              "column {} has values, but no name in the header", c + 1);
      keep(c, c < index.size() ? UnnamedLevelName(levels++) : names[c]);
    }
    fields.insert(fields.end(),
                  {arrow::field("line", arrow::int64()), arrow::field("problem", arrow::utf8())});
    schema_ = arrow::schema(std::move(fields));
  }

  ByteSourcePtr source_;
  Blob contents_;
  std::unique_ptr<TextRecordReader> records_;
  TextRecord record_;
  // The pages before this offset have been released.
  size_t released_ = 0;
  bool ended_ = false;
  int64_t rows_ = 0;
  // For each column of `schema_`, the index of its cell in a record.
  std::vector<size_t> kept_;
  TextStyles styles_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

InputBatches OpenText(const ByteSourcePtr& source, const ReadOptions& options) {
  const auto reader = std::make_shared<TextBatchReader>(source, options);
  return reader->Describe(reader);
}

}  // namespace lakevec
