// What front ends need besides operations: helpers to parse their arguments, to show values and
// progress, and to write their own output files. No operation on a table may be listed here.
#pragma once

// IWYU pragma: begin_exports
#include "lakevec/base/progress_line.h"
#include "lakevec/base/read_meter.h"
#include "lakevec/base/system.h"
#include "lakevec/base/text.h"
#include "lakevec/base/units.h"
#include "lakevec/columns/arrow_types.h"
#include "lakevec/columns/columns.h"
#include "lakevec/format/civil_time.h"
#include "lakevec/format/split.h"
#include "lakevec/ingest/files/input_files.h"
#include "lakevec/ingest/rows/exact_cast.h"
#include "lakevec/ingest/rows/uuid_column.h"
#include "lakevec/ingest/rows/wording.h"
#include "lakevec/ingest/text/spellings.h"
#include "lakevec/ingest/text/survey.h"
#include "lakevec/io/arrow_files.h"
#include "lakevec/io/arrow_status.h"
#include "lakevec/io/disk_cache.h"
#include "lakevec/io/file_system.h"
// IWYU pragma: end_exports
