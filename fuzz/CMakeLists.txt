add_library(lakevec_fuzz_targets STATIC targets.cc)
target_link_libraries(lakevec_fuzz_targets PUBLIC lakevec_ingest)

if(LAKEVEC_FUZZ)
  add_executable(fuzzer main.cc)
  target_link_libraries(fuzzer PRIVATE lakevec_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()

if(LAKEVEC_TESTS)
  add_executable(replay replay.cc)
  target_link_libraries(replay PRIVATE lakevec_fuzz_targets)

  add_executable(findings_test findings_test.cc)
  target_link_libraries(findings_test PRIVATE lakevec_fuzz_targets lakevec_testing)
  target_compile_definitions(findings_test
    PRIVATE LAKEVEC_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
  gtest_discover_tests(findings_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endif()
