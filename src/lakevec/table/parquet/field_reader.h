// Decodes one top-level field of a Parquet file from pages that the caller chooses.
//
// Arrow's reader takes only whole row groups, and converts the whole schema each time it is made.
// So it is shown a file that has this one field and one row group, which consists of those pages.
#pragma once

#include <functional>
#include <memory>

#include "lakevec/columns/columns.h"

namespace parquet {
class PageReader;
namespace schema {
class Node;
}
}  // namespace parquet

namespace lakevec {

// Opens the pages of one of the field's leaves, which are numbered from 0.
using LeafPages = std::function<std::unique_ptr<parquet::PageReader>(int leaf)>;

// The pages should hold `rows` rows. If they do not, the result has another length. It has the type
// that Arrow chooses, except that INT96 becomes a wide timestamp.
Column ReadField(const parquet::schema::Node& field, int64_t rows, const LeafPages& pages);

}  // namespace lakevec
