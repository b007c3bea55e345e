# Adds Arrow to the system's libraries, and settles which of them lakevec carries with it: those
# are listed in LAKEVEC_PRIVATE_LIBRARIES. Nothing is downloaded here.

set(LAKEVEC_PRIVATE_LIBRARIES)

# Copies libraries under names of lakevec's own, and sets <result> to the copies.
function(lakevec_copy_privately result)
  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/private_libraries.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  execute_process(COMMAND ${Python_EXECUTABLE} ${script} ${PROJECT_BINARY_DIR}/lib ${ARGN}
    OUTPUT_VARIABLE copies OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(${result} ${copies} PARENT_SCOPE)
  set(LAKEVEC_PRIVATE_LIBRARIES ${LAKEVEC_PRIVATE_LIBRARIES} ${copies} PARENT_SCOPE)
endfunction()

# Makes an imported shared library stand for a private copy of itself.
function(lakevec_carry target)
  get_target_property(type ${target} TYPE)
  if(NOT type STREQUAL "SHARED_LIBRARY")
    return()
  endif()
  get_target_property(configurations ${target} IMPORTED_CONFIGURATIONS)
  list(GET configurations 0 configuration)
  get_target_property(file ${target} IMPORTED_LOCATION_${configuration})
  get_target_property(soname ${target} IMPORTED_SONAME_${configuration})
  cmake_path(REPLACE_FILENAME file ${soname})
  lakevec_copy_privately(copy ${file})
  cmake_path(GET copy FILENAME soname)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION_${configuration} ${copy} IMPORTED_SONAME_${configuration} ${soname})
  return(PROPAGATE LAKEVEC_PRIVATE_LIBRARIES)
endfunction()

find_package(Threads REQUIRED)
include(${CMAKE_CURRENT_LIST_DIR}/Arrow.cmake)

# Arrow's libparquet exports the symbols of its own simdjson, whose ABI differs from the system's.
# The loader would bind both users to one of the two, so every build of lakevec carries a copy whose
# symbols are renamed, and compiles simdjson's header under the same name.
if(NOT Python_FOUND)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
endif()
lakevec_carry(simdjson::simdjson)
target_compile_definitions(simdjson::simdjson INTERFACE simdjson=lakevec_simdjson)

# A wheel may count on the C and C++ runtimes and zlib alone. libcurl stays the system's, loaded
# only for S3: a copy would bring some thirty libraries, and TLS that gets no security updates.
# pugixml and libmd need no copy, since they are linked statically.
if(SKBUILD)
  lakevec_carry(fmt::fmt)
  lakevec_carry(roaring::roaring)
  lakevec_carry(Sodium::sodium)
  lakevec_carry(Snowball::stemmer)
  lakevec_carry(Utf8proc::utf8proc)
endif()

if(LAKEVEC_TESTS)
  enable_testing()
  include(GoogleTest)
endif()
