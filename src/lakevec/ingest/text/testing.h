// Lets the tests of the CSV and JSON readers compare a whole file with a few strings.
#pragma once

#include <string>
#include <vector>

#include "lakevec/base/text.h"
#include "lakevec/ingest/text/records.h"

namespace lakevec {

// The column names as "a|b", and then each record as "LINE: x|y" or as "LINE! problem". An absent
// cell is shown as "-".
inline std::vector<std::string> DumpRecords(TextRecordReader& reader) {
  std::vector<std::string> rows(1);
  for (TextRecord record; reader.Next(record);) {
    std::vector<std::string> cells;
    for (const TextCell& cell : record.cells) cells.emplace_back(cell.present ? cell.text : "-");
    rows.push_back(std::to_string(record.line) +
                   (record.problem.empty() ? ": " + Join(cells, "|") : "! " + record.problem));
  }
  rows[0] = Join(reader.names(), "|");
  return rows;
}

}  // namespace lakevec
