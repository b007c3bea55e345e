# For the layers without Arrow: only headers and sources, which serve any target machine.

find_package(Threads REQUIRED)
foreach(library IN ITEMS fmt::fmt hwy::hwy nlohmann_json::nlohmann_json)
  add_library(${library} INTERFACE IMPORTED)
endforeach()
target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)

if(LAKEVEC_TESTS)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL SYSTEM)
  foreach(library IN ITEMS gtest gmock gmock_main)
    target_compile_options(${library} PRIVATE -w -O0 -g0) # Its sources are not ours to mend.
  endforeach()
  enable_testing()
  include(GoogleTest)
endif()
