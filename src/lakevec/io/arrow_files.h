// Adapters through which Arrow's readers and writers use lakevec's ByteSource and ByteSink.
#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include <memory>

#include "lakevec/base/byte_source.h"

namespace parquet {
class ReaderProperties;
}

namespace lakevec {

// Neither adapter copies bytes. Each result keeps its argument alive.
std::shared_ptr<arrow::Buffer> ToArrowBuffer(Blob blob);
std::shared_ptr<arrow::io::RandomAccessFile> ToArrowFile(std::shared_ptr<const ByteSource> source);

// `sink` must outlive the stream, and closing the stream does not finish it.
std::shared_ptr<arrow::io::OutputStream> ToArrowStream(ByteSink& sink);

// The properties for every Parquet reader: they verify the checksum of each page that has one.
parquet::ReaderProperties CheckingPages();

}  // namespace lakevec
