// Reads text files without a header, in which each line is one vector: a bare matrix, or word
// vectors as GloVe, word2vec and fastText save them.
#pragma once

#include <memory>
#include <string_view>

#include "lakevec/ingest/text/records.h"

namespace lakevec {

// Null unless the file is lines of numbers, perhaps under pandas's header 0, 1, 2 and so on.
std::unique_ptr<TextRecordReader> TryMatrix(std::string_view text, const ReadOptions& options);

// Null unless the file is lines of a word and its numbers, perhaps under a line that gives the
// counts of words and dimensions. The words are the labels of the matrix.
std::unique_ptr<TextRecordReader> TryWordVectors(std::string_view text, const ReadOptions& options);

}  // namespace lakevec
