include(PlainLibrary)
lakevec_find_plain_library(Snowball stemmer libstemmer.h)
