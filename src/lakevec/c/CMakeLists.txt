# liblakevec, which is the C interface, and the package that `cmake --install` makes of it.

# An object library, so that the JNI library can link the same code without liblakevec.so.
add_library(lakevec_c OBJECT
  arguments.cc handles.cc history.cc host_files.cc routes.cc splits.cc streams.cc tables.cc
  writes.cc)
target_include_directories(lakevec_c PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(lakevec_c PUBLIC lakevec_engine)
set_source_files_properties(handles.cc PROPERTIES
  COMPILE_DEFINITIONS LAKEVEC_VERSION="${PROJECT_VERSION}")

add_library(lakevec_shared SHARED)
target_link_libraries(lakevec_shared PRIVATE lakevec_c)
target_include_directories(lakevec_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# nodelete keeps the library mapped after dlclose, since its threads live as long as the process.
target_link_options(lakevec_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(lakevec_shared PROPERTIES
  OUTPUT_NAME lakevec EXPORT_NAME lakevec VERSION 1.${PROJECT_VERSION} SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib INSTALL_RPATH "$ORIGIN/lakevec")

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/lakevec)
install(TARGETS lakevec_shared EXPORT lakevec)
install(EXPORT lakevec NAMESPACE lakevec:: FILE lakevecConfig.cmake DESTINATION ${package})
install(PROGRAMS ${LAKEVEC_PRIVATE_LIBRARIES} DESTINATION ${CMAKE_INSTALL_LIBDIR}/lakevec)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/lakevec TYPE INCLUDE)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(lakevecConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lakevecConfigVersion.cmake DESTINATION ${package})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
           OUTPUT_VARIABLE include_from_lib)
configure_file(lakevec.pc.in lakevec.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lakevec.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(LAKEVEC_TESTS)
  add_executable(c_test arguments_test.cc handles_test.cc routes_test.cc splits_test.cc
                        storage_test.cc tables_test.cc)
  target_include_directories(c_test PRIVATE ${PROJECT_SOURCE_DIR}/examples/native)
  target_link_libraries(c_test PRIVATE lakevec_shared lakevec_testing)
  gtest_discover_tests(c_test DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endif()
