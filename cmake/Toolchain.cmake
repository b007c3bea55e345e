# Compiler flags, and the tools that shorten a rebuild when they are present.

# No contraction: a score must have the same bits however the compiler unrolled its loop.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -g1 -ffp-contract=off)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict) # False alarms in std::string (GCC bug 105329).
endif()
if(LAKEVEC_WERROR)
  add_compile_options(-Werror)
endif()

# Parsing headers and optimising the same templates again takes most of a file's time, so files are
# compiled in batches. Names must therefore be unique in a layer, even in unnamed namespaces.
option(CMAKE_UNITY_BUILD "Compile sources in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10 CACHE STRING "Sources in a batch; 0 for a whole target")
if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-Wno-subobject-linkage) # It takes an included source for a header.
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let the wheel's build, and other checkouts, reuse the same objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
                                  CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

# GCC can emit a function's cold part with no code in it, and an unwind entry of no length. lld
# indexes that entry in place of the next function's, which starts at the same address, and a throw
# through that function then aborts. GNU ld drops empty entries.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_link_options(-fuse-ld=bfd)
endif()
