# Defines lakevec_arrow: Arrow and Parquet, either installed or from the pyarrow wheel.
#
# The wheel's libraries are copied under private names, so that one process can hold lakevec and
# any version of pyarrow. A Python package always takes that route, as it must carry its own copy.

add_library(lakevec_arrow INTERFACE)

if(NOT SKBUILD)
  find_package(Parquet 27 CONFIG QUIET)
endif()
if(Parquet_FOUND)
  target_link_libraries(lakevec_arrow INTERFACE Parquet::parquet_shared Arrow::arrow_shared)
  return()
endif()

if(NOT Python_FOUND)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
endif()
set(copy_script ${CMAKE_CURRENT_LIST_DIR}/private_arrow.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${copy_script})
execute_process(
  COMMAND ${Python_EXECUTABLE} ${copy_script} ${PROJECT_BINARY_DIR}/lib
  OUTPUT_VARIABLE LAKEVEC_PRIVATE_LIBRARIES OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT LAKEVEC_PRIVATE_LIBRARIES arrow_headers)
target_include_directories(lakevec_arrow SYSTEM INTERFACE ${arrow_headers})
target_link_libraries(lakevec_arrow INTERFACE ${LAKEVEC_PRIVATE_LIBRARIES})
