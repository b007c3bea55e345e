# Builds against an installed lakevec: cmake -S . -B build -DCMAKE_PREFIX_PATH=<its prefix>
cmake_minimum_required(VERSION 3.16)
project(lakevec_examples LANGUAGES C CXX)

find_package(lakevec REQUIRED)

add_executable(catalog catalog.cc)
target_compile_features(catalog PRIVATE cxx_std_17)
target_link_libraries(catalog PRIVATE lakevec::lakevec)

add_executable(scatter scatter.c)
target_link_libraries(scatter PRIVATE lakevec::lakevec)
