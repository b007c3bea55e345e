# Fails if a source includes a header that its layer may not see. Every build runs it:
#
#   cmake -DROOT=<the project's folder> -P CheckLayers.cmake

cmake_minimum_required(VERSION 3.25)

# The folders of src/lakevec, lowest first. Each may include itself and those before it.
set(folders
  base simd
  ann/core ann/scan ann/train ann/ivf ann/graph ann text
  io format catalog columns filter
  table/parquet table/schema table/files table/version table/side table/read table/commit
  table/compact table/upkeep table/write table
  search
  ingest/text ingest/rows ingest/files ingest
  engine)

# Sets `includes` to the project's headers that `file` includes, without the leading "lakevec/".
macro(read_includes file)
  file(STRINGS ${ROOT}/${file} includes REGEX "^ *# *include *[\"<]lakevec/")
  list(TRANSFORM includes REPLACE "^[^/]*/([^\">]*).*" "\\1")
endmacro()

# A front end may include only the headers that match `allowed`.
function(check_front_end folder allowed)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${folder}/*.h ${ROOT}/${folder}/*.cc)
  foreach(file IN LISTS files)
    read_includes(${file})
    list(FILTER includes EXCLUDE REGEX "${allowed}")
    if(includes AND NOT file MATCHES "_test\\.cc$")
      message(SEND_ERROR "${file} is part of a front end, so it may not include ${includes}")
    endif()
  endforeach()
endfunction()

set(public_headers "^(lakevec\\.h|lakevec\\.hpp|arrow_abi\\.h)$")
check_front_end(cli "^engine/")
check_front_end(python/src "^engine/")
check_front_end(src/lakevec/c "^engine/|^c/|${public_headers}")
check_front_end(jvm/src/main/cpp "${public_headers}")

# A test may use its whole layer, since it sets up its subject by whatever means is simplest.
file(GLOB_RECURSE files RELATIVE ${ROOT}/src/lakevec ${ROOT}/src/lakevec/*.h ${ROOT}/src/lakevec/*.cc)
list(FILTER files EXCLUDE REGEX "^c/")
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  if(file MATCHES "^([^/]+)/.*_test\\.cc$")
    set(folder ${CMAKE_MATCH_1})
  endif()
  list(FIND folders ${folder} own)
  read_includes(src/lakevec/${file})
  foreach(header IN LISTS includes)
    cmake_path(GET header PARENT_PATH other)
    list(FIND folders "${other}" place)
    if(place LESS 0 OR place GREATER own)
      message(SEND_ERROR "src/lakevec/${file} may not include ${header}: see cmake/CheckLayers.cmake")
    endif()
  endforeach()
endforeach()
