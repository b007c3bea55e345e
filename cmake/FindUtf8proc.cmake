include(PlainLibrary)
lakevec_find_plain_library(Utf8proc utf8proc utf8proc.h)
