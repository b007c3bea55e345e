# The layers, lowest first. Each may include only those before it: see docs/architecture.md.

if(LAKEVEC_TESTS)
  add_library(lakevec_testing INTERFACE)
  target_link_libraries(lakevec_testing INTERFACE GTest::gmock_main nlohmann_json::nlohmann_json)
  target_compile_options(lakevec_testing INTERFACE -O1 -g0 -Wno-psabi)
endif()

lakevec_layer(base PUBLIC fmt::fmt Threads::Threads)
lakevec_layer(simd PUBLIC lakevec_base)
lakevec_layer(ann PUBLIC lakevec_simd)

# Only Highway's headers are used: each kernel file targets one instruction set, statically.
target_include_directories(lakevec_simd SYSTEM
  PRIVATE $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(lakevec_simd PROPERTIES UNITY_BUILD OFF)
if(CMAKE_BUILD_TYPE MATCHES "Debug|Sanitize") # But its assertions call the library.
  target_link_libraries(lakevec_simd INTERFACE $<LINK_ONLY:hwy::hwy>)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(base/bitmap.cc PROPERTIES COMPILE_OPTIONS -mpopcnt) # Arrow needs it too.
  target_compile_options(lakevec_ann PRIVATE -mprfchw) # A CPU without it ignores the instruction.
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mf16c -DHWY_COMPILE_ONLY_STATIC -DHWY_DISABLE_PCLMUL_AES)
  set(avx512 ${avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw)
  set_source_files_properties(simd/kernels_avx2.cc PROPERTIES COMPILE_OPTIONS "${avx2}")
  set_source_files_properties(simd/kernels_avx512bw.cc PROPERTIES COMPILE_OPTIONS "${avx512}")
  set_source_files_properties(simd/kernels_avx512.cc
    PROPERTIES COMPILE_OPTIONS "${avx512};-mavx512vnni")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64")
  # Highway 1.0 insists on crypto, though no kernel uses it.
  set_source_files_properties(simd/kernels_neon.cc
    PROPERTIES COMPILE_OPTIONS "-march=armv8.2-a+dotprod+crypto;-DHWY_COMPILE_ONLY_STATIC")
endif()

if(LAKEVEC_CORE_ONLY)
  return()
endif()

if(LAKEVEC_TESTS)
  add_executable(kernels_bench simd/kernels_bench.cc)
  target_link_libraries(kernels_bench PRIVATE lakevec_simd benchmark::benchmark)
  set_target_properties(kernels_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

lakevec_layer(text PUBLIC lakevec_base PRIVATE Snowball::stemmer Utf8proc::utf8proc)
lakevec_layer(io PUBLIC lakevec_base lakevec_arrow ZLIB::ZLIB
              PRIVATE Md::md nlohmann_json::nlohmann_json pugixml::static Sodium::sodium
              ${CMAKE_DL_LIBS})
target_include_directories(lakevec_io SYSTEM PRIVATE ${CURL_INCLUDE_DIRS}) # It is loaded on use.
lakevec_layer(format PUBLIC lakevec_io PRIVATE nlohmann_json::nlohmann_json roaring::roaring
              Sodium::sodium)
lakevec_layer(catalog PUBLIC lakevec_format PRIVATE nlohmann_json::nlohmann_json)
lakevec_layer(columns PUBLIC lakevec_format lakevec_simd)
lakevec_layer(filter PUBLIC lakevec_columns PRIVATE simdjson::simdjson Sodium::sodium)
lakevec_layer(table PUBLIC lakevec_ann lakevec_text lakevec_catalog lakevec_filter
              PRIVATE nlohmann_json::nlohmann_json)
lakevec_layer(search PUBLIC lakevec_table PRIVATE nlohmann_json::nlohmann_json)
lakevec_layer(ingest PUBLIC lakevec_search PRIVATE simdjson::simdjson)
lakevec_layer(engine PUBLIC lakevec_ingest PRIVATE nlohmann_json::nlohmann_json)

add_custom_target(check_layers ALL COMMENT "Checking the layers" VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)

if(NOT SKBUILD)
  add_subdirectory(c)
endif()
