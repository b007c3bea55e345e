# lakevec_gather_licenses(<folder> [PYTHON <packages>...] [DEBIAN <packages>...])
#
# Copies the licences of what the engine carries, as libraries or compiled in, to <folder>/<package>.
# The arguments name what one product carries beyond the engine.
function(lakevec_gather_licenses folder)
  cmake_parse_arguments(ARG "" "" "PYTHON;DEBIAN" ${ARGN})
  file(REMOVE_RECURSE ${folder})

  if(LAKEVEC_PRIVATE_LIBRARIES MATCHES "liblakevec_arrow") # An installed Arrow is not carried.
    list(APPEND ARG_PYTHON pyarrow)
  endif()
  foreach(package IN LISTS ARG_PYTHON)
    execute_process(
      COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m
print(*(f.locate() for f in m.files('${package}') if 'licenses' in f.parts), sep=';')"
      OUTPUT_VARIABLE files OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    file(COPY ${files} DESTINATION ${folder}/${package})
  endforeach()

  foreach(package IN ITEMS libfmt libhwy libmd libpugixml libroaring libsimdjson libsodium
                           libstemmer libutf8proc nlohmann-json3 ${ARG_DEBIAN})
    file(REAL_PATH /usr/share/doc/${package}-dev/copyright file)
    if(EXISTS ${file})
      file(COPY ${file} DESTINATION ${folder}/${package})
    else()
      message(WARNING "The licence of ${package} was not found: add it before passing the build on.")
    endif()
  endforeach()
endfunction()
