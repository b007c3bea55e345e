# lakevec_layer(<name> [PUBLIC <libs>...] [PRIVATE <libs>...])
#
# Makes the library lakevec_<name> from the folder <name> and its sub-folders, and the program
# <name>_test from the *_test.cc files in them.
function(lakevec_layer name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  set(tests ${sources})
  list(FILTER sources EXCLUDE REGEX "_(test|bench)\\.cc$")
  list(FILTER tests INCLUDE REGEX "_test\\.cc$")

  add_library(lakevec_${name} STATIC ${sources})
  target_include_directories(lakevec_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(lakevec_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})

  if(LAKEVEC_TESTS AND tests)
    add_executable(${name}_test ${tests})
    target_link_libraries(${name}_test PRIVATE lakevec_${name} lakevec_testing ${ARG_PRIVATE})
    gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  endif()
endfunction()
