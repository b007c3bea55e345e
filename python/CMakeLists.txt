execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOSTRIP STABLE_ABI
  src/bridge.cc src/gil.cc src/module.cc src/results.cc src/searches.cc src/splits.cc
  src/stores.cc src/streams.cc)
if(TARGET nanobind-static-abi3) # The stable ABI has what nanobind needs from Python 3.12 on.
  set(runtime nanobind-static-abi3)
else()
  set(runtime nanobind-static)
endif()
target_compile_options(${runtime} PRIVATE -w) # Its sources are not ours to mend.
set_target_properties(${runtime} PROPERTIES UNITY_BUILD OFF)
target_link_libraries(_core PRIVATE lakevec_engine)
target_compile_definitions(_core PRIVATE LAKEVEC_VERSION="${PROJECT_VERSION}")
# Only the entry point is visible: template instances would otherwise bind across copies of Arrow.
target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)

if(SKBUILD)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
  install(TARGETS _core DESTINATION lakevec)
  install(PROGRAMS ${LAKEVEC_PRIVATE_LIBRARIES} DESTINATION lakevec/lib)

  nanobind_add_stub(_core_stub MODULE _core OUTPUT _core.pyi
                    PYTHON_PATH $<TARGET_FILE_DIR:_core> DEPENDS _core)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_core.pyi DESTINATION lakevec)

  lakevec_gather_licenses(${CMAKE_CURRENT_BINARY_DIR}/licenses PYTHON nanobind DEBIAN libcli11)
  install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/licenses DESTINATION ${SKBUILD_METADATA_DIR})
endif()
