# Puts into the wheel the licences of what it carries, as libraries or compiled in.

set(licenses ${SKBUILD_METADATA_DIR}/licenses)

foreach(package IN ITEMS nanobind pyarrow)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import importlib.metadata as m
print(*(f.locate() for f in m.files('${package}') if 'licenses' in f.parts), sep=';')"
    OUTPUT_VARIABLE files OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  install(FILES ${files} DESTINATION ${licenses}/${package})
endforeach()

foreach(package IN ITEMS libcli11 libfmt libhwy libmd libpugixml libroaring libsimdjson libsodium
                         libstemmer libutf8proc nlohmann-json3)
  file(REAL_PATH /usr/share/doc/${package}-dev/copyright file)
  if(EXISTS ${file})
    install(FILES ${file} DESTINATION ${licenses}/${package})
  else()
    message(WARNING "The licence of ${package} was not found: add it before passing the wheel on.")
  endif()
endforeach()
