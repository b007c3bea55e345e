# Defines lakevec_arrow: Arrow and Parquet, either installed or from the pyarrow wheel.
#
# The wheel's libraries are copied under private names, so that one process can hold lakevec and
# any version of pyarrow. A Python package always takes that route, as it must carry its own copy.

add_library(lakevec_arrow INTERFACE)

if(NOT SKBUILD)
  find_package(Parquet 27 CONFIG QUIET)
  find_package(ArrowCompute 27 CONFIG QUIET)
endif()
if(Parquet_FOUND AND ArrowCompute_FOUND)
  target_link_libraries(lakevec_arrow INTERFACE
    Parquet::parquet_shared ArrowCompute::arrow_compute_shared Arrow::arrow_shared)
  return()
endif()

if(NOT Python_FOUND)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
endif()
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import importlib.util as u; print(*u.find_spec('pyarrow').submodule_search_locations)"
  OUTPUT_VARIABLE pyarrow OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT pyarrow)
  message(FATAL_ERROR
    "Arrow was not found: ${Python_EXECUTABLE} -m pip install -r requirements/build.txt")
endif()

set(originals)
foreach(name IN ITEMS parquet arrow_compute arrow)
  file(GLOB versions ${pyarrow}/lib${name}.so.*)
  list(GET versions 0 shortest)
  list(APPEND originals ${shortest})
endforeach()
lakevec_copy_privately(copies ${originals})
target_include_directories(lakevec_arrow SYSTEM INTERFACE ${pyarrow}/include)
target_link_libraries(lakevec_arrow INTERFACE ${copies})
