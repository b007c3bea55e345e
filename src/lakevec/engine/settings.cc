#include "lakevec/engine/settings.h"

#include "lakevec/base/context.h"
#include "lakevec/base/text.h"
#include "lakevec/catalog/catalog.h"
#include "lakevec/ingest/text/read_options.h"
#include "lakevec/io/disk_cache.h"
#include "lakevec/io/s3_settings.h"
#include "lakevec/search/search_options.h"
#include "lakevec/simd/kernels.h"
#include "lakevec/table/schema/index_options.h"
#include "lakevec/table/schema/option_keys.h"

namespace lakevec::engine {
namespace {

std::string OptionCells(const OptionInfo& option) {
  return fmt::format("| `{}` | {} | {} |", Join(SplitText(option.key, ','), "`, `"),
                     option.fallback, option.meaning);
}

std::string Section(std::string_view title, std::string_view use,
                    std::span<const OptionInfo> table) {
  std::string text =
      fmt::format("\n## {}\n\n{}\n\n| Key | Default | Meaning |\n|---|---|---|\n", title, use);
  for (const OptionInfo& option : table) text += OptionCells(option) + "\n";
  return text;
}

}  // namespace

Settings Configure(const SettingsChange& change) {
  if (change.threads) ThreadPool::Checked(*change.threads);
  if (change.cache_folder || change.cache_size) {
    const DiskCacheSettings old = GetDiskCache();
    SetDiskCache({change.cache_folder.value_or(old.folder), change.cache_size.value_or(old.size)});
  }
  Runtime& runtime = Runtime::Default();
  if (change.threads) runtime.pool.set_threads(*change.threads);
  if (change.memory_limit) runtime.memory.set_limit(*change.memory_limit);
  const DiskCacheSettings cache = GetDiskCache();
  return {runtime.pool.threads(), runtime.memory.limit(), std::string(BestKernels().name),
          cache.folder, cache.size};
}

std::string OptionReference() {
  std::string text =
      "# Options\n\nPrinted by `lakevec options`, from the tables that check them.\n" +
      Section(
          "Table",
          "`options` of `create` and `set_options`, or `-o KEY=VALUE`. The defaults are those of "
          "a\n"
          "table made here. Paimon's other options are checked and stored for other engines, or\n"
          "refused if lakevec would break them. A key that is nearly a known one is an error.",
          TableOptionTable()) +
      "\n## Index\n\n`index_options` or `--index-option KEY=VALUE`, where a key that the type "
      "lacks is an error;\n"
      "or the table options `<type>.<key>` and `fields.<column>.<key>`.\n\n"
      "| Key | Default | Meaning | Types |\n|---|---|---|---|\n";
  for (const IndexOptionInfo& option : IndexOptionTable()) {
    text += fmt::format("{} `{}` |\n", OptionCells(option.info), option.types);
  }
  return text +
         Section("Search", "`options` of a search, or `-o KEY=VALUE`.", SearchOptionTable()) +
         Section("Reading", "`read_options`, or flags such as `--date-order dmy`.",
                 ReadOptionTable()) +
         Section("Catalog",
                 "`options` of `catalog`, or `--catalog-option KEY=VALUE`. Other keys are ignored.",
                 CatalogOptionTable()) +
         Section("Storage",
                 "`storage_options`, or `--storage-option KEY=VALUE`. A key may start with `aws_`, "
                 "`s3.`, `s3a.` or `fs.s3a.`.",
                 StorageOptionTable());
}

}  // namespace lakevec::engine
