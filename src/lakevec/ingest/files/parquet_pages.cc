#include "lakevec/ingest/files/parquet_pages.h"

#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>

#include <vector>

#include "lakevec/base/context.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"

namespace lakevec {
namespace {

// Assigns a column's data pages to several readers in round-robin order, so that they decompress in
// parallel. Each reader skips the other readers' pages by their headers, and buffers one page.
class RoundRobinPageReader final : public parquet::PageReader {
 public:
  RoundRobinPageReader(parquet::RowGroupReader& group, int column, size_t readers)
      : pages_(readers), next_(readers) {
    for (size_t own = 0; own < readers; ++own) {
      readers_.push_back(group.GetColumnPageReader(column));
      readers_.back()->set_data_page_filter(
          [own, readers, page = size_t{0}](const parquet::DataPageStats& /*stats*/) mutable {
            return page++ % readers != own;
          });
    }
  }

  std::shared_ptr<parquet::Page> NextPage() override {
    if (next_ == pages_.size()) ReadOneEach();
    std::shared_ptr<parquet::Page> page = std::move(pages_[next_]);
    if (IsDictionary(page)) {  // Every reader returned this same page, so drop the other copies.
      next_ = pages_.size();
    } else {
      ++next_;
    }
    return page;
  }

  void set_max_page_header_size(uint32_t size) override {
    for (const auto& reader : readers_) reader->set_max_page_header_size(size);
  }

 private:
  static bool IsDictionary(const std::shared_ptr<parquet::Page>& page) {
    return page && page->type() == parquet::PageType::DICTIONARY_PAGE;
  }

  void ReadOneEach() try {
    CurrentOrDefault().ParallelFor(pages_.size(),
                                   [&](size_t i) { pages_[i] = readers_[i]->NextPage(); });
    next_ = 0;
  } catch (const Error&) {
    throw parquet::ParquetStatusException(CurrentStatus());
  }

  std::vector<std::unique_ptr<parquet::PageReader>> readers_;
  // The buffered page of each reader, or null at its end.
  std::vector<std::shared_ptr<parquet::Page>> pages_;
  size_t next_;
};

class ParallelRowGroup final : public parquet::RowGroupReader::Contents {
 public:
  ParallelRowGroup(std::shared_ptr<parquet::RowGroupReader> group, size_t threads)
      : group_(std::move(group)), threads_(threads) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int column) override {
    if (metadata()->schema()->Column(column)->max_repetition_level() == 0 ||
        metadata()->ColumnChunk(column)->compression() == parquet::Compression::UNCOMPRESSED) {
      return group_->GetColumnPageReader(column);
    }
    return std::make_unique<RoundRobinPageReader>(*group_, column, threads_);
  }

  const parquet::RowGroupMetaData* metadata() const override { return group_->metadata(); }
  const parquet::ReaderProperties* properties() const override { return &properties_; }

 private:
  std::shared_ptr<parquet::RowGroupReader> group_;
  size_t threads_;
  parquet::ReaderProperties properties_ = CheckingPages();
};

class ParallelParquetFile final : public parquet::ParquetFileReader::Contents {
 public:
  ParallelParquetFile(std::unique_ptr<parquet::ParquetFileReader> file, size_t threads)
      : file_(std::move(file)), threads_(threads) {}

  std::shared_ptr<parquet::RowGroupReader> GetRowGroup(int group) override {
    return std::make_shared<parquet::RowGroupReader>(
        std::make_unique<ParallelRowGroup>(file_->RowGroup(group), threads_));
  }

  void Close() override { file_->Close(); }
  std::shared_ptr<parquet::FileMetaData> metadata() const override { return file_->metadata(); }
  std::shared_ptr<parquet::PageIndexReader> GetPageIndexReader() override {
    return file_->GetPageIndexReader();
  }
  parquet::BloomFilterReader& GetBloomFilterReader() override {
    return file_->GetBloomFilterReader();
  }

 private:
  std::unique_ptr<parquet::ParquetFileReader> file_;
  size_t threads_;
};

}  // namespace

std::unique_ptr<parquet::ParquetFileReader> DecompressingInParallel(
    std::unique_ptr<parquet::ParquetFileReader> file, size_t threads) {
  if (threads == 1) return file;
  auto parallel = std::make_unique<parquet::ParquetFileReader>();
  parallel->Open(std::make_unique<ParallelParquetFile>(std::move(file), threads));
  return parallel;
}

}  // namespace lakevec
