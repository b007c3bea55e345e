#include "lakevec/ingest/text/read_options.h"

#include <algorithm>
#include <array>

#include "lakevec/base/text.h"
#include "lakevec/table/schema/options.h"

namespace lakevec {
namespace {

constexpr auto kReadOptions = std::to_array<OptionInfo>({
    {"input_format", "By content",
     "csv, json, matrix (lines of numbers), words (lines of a key and numbers), fvecs, bvecs or "
     "ivecs"},
    {"encoding", "UTF-8",
     "Of text without a byte-order mark: any name that iconv knows, such as windows-1252"},
    {"delimiter", "By content", "Of CSV: one character, or tab"},
    {"skip_lines", "By content", "The lines above a CSV's header"},
    {"decimal", "By content", "point or comma"},
    {"date_order", "By content", "dmy or mdy, for dates such as 01/02/2026"},
    {"on_bad_rows", "error", "error commits nothing; skip leaves such rows out, and reports them"},
});

std::string NormalizedName(std::string_view name) {
  std::string loose = Lower(Trim(name));
  std::ranges::replace_if(loose, [](char c) { return c == ' ' || c == '-'; }, '_');
  return loose;
}

}  // namespace

std::vector<std::string> ReadReport::Lines() const {
  std::vector<std::string> lines = notes;
  if (skipped == 0) return lines;
  for (const std::string& row : skipped_rows) lines.push_back("skipped " + row);
  lines.push_back(fmt::format("skipped {} bad row{} in all", skipped, skipped == 1 ? "" : "s"));
  return lines;
}

std::span<const OptionInfo> ReadOptionTable() { return kReadOptions; }

ReadOptions::ReadOptions(const Properties& given) {
  std::vector<std::string> keys;
  for (const OptionInfo& option : kReadOptions) keys.emplace_back(option.key);
  for (const auto& [key, value] : given) {
    Require(std::ranges::count(keys, key) > 0, "there is no read option '{}'; {}", key,
            Suggest(key, keys));
  }
  const Options options(given);
  const auto choice = [&](const char* key, std::string_view choices) {
    return options.Find(key) ? options.OneOf(key, choices) : "";
  };
  format = choice("input_format", "csv,json,matrix,words,fvecs,bvecs,ivecs");
  encoding = options.Text("encoding");
  if (const std::optional<std::string> text = options.Find("delimiter")) {
    const bool tab = *text == "tab" || *text == "\\t";
    Require(tab || (text->size() == 1 && text->find_first_of("\"\r\n") == text->npos),
            "delimiter is '{}', expected one character, or tab", *text);
    delimiter = tab ? '\t' : text->front();
  }
  if (options.Find("skip_lines")) skip_lines = options.Integer("skip_lines", 0, 0);
  const std::string mark = options.Text("decimal");
  if (mark == "." || mark == ",") {
    decimal_mark = mark[0];
  } else if (!mark.empty()) {
    decimal_mark = choice("decimal", "point,comma") == "comma" ? ',' : '.';
  }
  if (const std::string order = choice("date_order", "dmy,mdy"); !order.empty()) {
    date_order = order == "dmy" ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
  skip_bad_rows = choice("on_bad_rows", "error,skip") == "skip";
}

std::string OptionHint(std::string_view key, std::string_view value) {
  std::string flag(key);
  std::ranges::replace(flag, '_', '-');
  const size_t choice = value.find(" or ");
  const std::string hint = fmt::format("`--{} {}`", flag, value.substr(0, choice));
  return choice == value.npos ? hint : hint + " or " + OptionHint(key, value.substr(choice + 4));
}

std::optional<size_t> FindName(std::span<const std::string> names, std::string_view wanted) {
  if (const auto same = std::ranges::find(names, wanted); same != names.end()) {
    return same - names.begin();
  }
  const std::string loose = NormalizedName(wanted);
  if (std::ranges::count(names, loose, NormalizedName) != 1) return std::nullopt;
  return std::ranges::find(names, loose, NormalizedName) - names.begin();
}

}  // namespace lakevec
