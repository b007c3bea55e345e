include(PlainLibrary)
lakevec_find_plain_library(Sodium sodium sodium.h)
