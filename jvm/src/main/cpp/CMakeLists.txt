# The JVM's native library, and the folder of resources that Maven puts into the jars.

set(JAVA_AWT_LIBRARY unneeded)
set(JAVA_JVM_LIBRARY unneeded)
set(JAVA_AWT_INCLUDE_PATH unneeded)
lakevec_require(JNI default-jdk-headless)

set(resources ${PROJECT_BINARY_DIR}/jvm/resources)
set(folder ${resources}/lakevec/linux-${CMAKE_SYSTEM_PROCESSOR})
add_library(lakevec_jni MODULE callbacks.cc natives.cc route_natives.cc table_natives.cc)
target_include_directories(lakevec_jni SYSTEM PRIVATE ${JAVA_INCLUDE_PATH} ${JAVA_INCLUDE_PATH2})
target_link_libraries(lakevec_jni PRIVATE lakevec_c)
target_link_options(lakevec_jni PRIVATE -s
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete,-z,now)
set_target_properties(lakevec_jni PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${folder} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")

# These go into the jar too, so that a cluster's machines need only the C and C++ runtimes and zlib.
set(companions ${LAKEVEC_PRIVATE_LIBRARIES})
foreach(library IN ITEMS fmt::fmt roaring::roaring Snowball::stemmer Sodium::sodium
                         Utf8proc::utf8proc)
  list(APPEND companions $<TARGET_SONAME_FILE:${library}>)
endforeach()
add_custom_command(TARGET lakevec_jni POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${companions} ${folder}
  COMMAND sh -c "ls *.so* > libraries" WORKING_DIRECTORY ${folder} VERBATIM)

lakevec_gather_licenses(${resources}/META-INF/licenses)
file(COPY ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${resources}/META-INF/licenses)
