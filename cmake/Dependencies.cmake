# Finds every library. Nothing is downloaded here.

# Like find_package(... REQUIRED), but says which Debian package to install.
macro(lakevec_require package debian_package)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "${package} was not found. On Debian: apt-get install ${debian_package}")
  endif()
endmacro()

find_package(Threads REQUIRED)
lakevec_require(fmt libfmt-dev)
lakevec_require(nlohmann_json nlohmann-json3-dev)
lakevec_require(CLI11 libcli11-dev)
lakevec_require(hwy libhwy-dev)
lakevec_require(roaring libroaring-dev)
lakevec_require(CURL libcurl4-openssl-dev)
lakevec_require(ZLIB zlib1g-dev)

if(LAKEVEC_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
include(${CMAKE_CURRENT_LIST_DIR}/Arrow.cmake)

if(LAKEVEC_TESTS)
  lakevec_require(GTest "libgtest-dev libgmock-dev")
  lakevec_require(benchmark libbenchmark-dev)
  enable_testing()
  include(GoogleTest)
endif()
