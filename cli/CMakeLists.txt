# Only these include CLI11, whose header is slow to compile. As one batch, they parse it once.
add_library(lakevec_grammar OBJECT
  grammar/grammar.cc grammar/help.cc grammar/row_commands.cc grammar/searching_commands.cc
  grammar/shared_flags.cc grammar/upkeep_commands.cc)
target_include_directories(lakevec_grammar PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(lakevec_grammar PUBLIC lakevec_engine PRIVATE CLI11::CLI11)
target_compile_definitions(lakevec_grammar PRIVATE LAKEVEC_VERSION="${PROJECT_VERSION}")
target_compile_options(lakevec_grammar PRIVATE -O1)

add_executable(lakevec
  commands.cc completion.cc invocation.cc main.cc output.cc plain_rows.cc reports.cc
  search_commands.cc text_writer.cc value_text.cc)
target_link_libraries(lakevec PRIVATE lakevec_grammar)
set_target_properties(lakevec PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

if(SKBUILD)
  # The program goes straight onto the PATH, and finds Arrow wherever pip puts the package.
  # That folder is named after the Python that installs the wheel, which under the stable ABI may
  # be another one than built it.
  set(first_minor ${Python_VERSION_MINOR})
  set(last_minor ${Python_VERSION_MINOR})
  if(SKBUILD_SABI_COMPONENT)
    set(first_minor 12)
    math(EXPR last_minor "${last_minor} + 12")
  endif()
  set(places)
  foreach(minor RANGE ${first_minor} ${last_minor})
    set(python python3.${minor})
    list(APPEND places lib/${python}/site-packages lib64/${python}/site-packages lib/${python}/dist-packages)
  endforeach()
  list(APPEND places .)
  # Inside the wheel, for auditwheel. Once installed there is no `scripts`, so this leads nowhere.
  list(APPEND places scripts/../..)
  list(TRANSFORM places REPLACE "(.+)" "$ORIGIN/../\\1/lakevec/lib")
  set_target_properties(lakevec PROPERTIES INSTALL_RPATH "${places}")
  install(TARGETS lakevec DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  set_target_properties(lakevec PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}/lakevec")
  install(TARGETS lakevec)
endif()
