# Defines Sodium::sodium, the shared libsodium, which has no CMake files of its own.

find_path(Sodium_INCLUDE_DIR sodium.h)
find_library(Sodium_LIBRARY libsodium.so)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Sodium REQUIRED_VARS Sodium_LIBRARY Sodium_INCLUDE_DIR)

if(Sodium_FOUND)
  file(REAL_PATH ${Sodium_LIBRARY} sodium_file)
  string(REGEX MATCH "libsodium\\.so\\.[0-9]+" sodium_soname ${sodium_file})
  add_library(Sodium::sodium SHARED IMPORTED)
  set_target_properties(Sodium::sodium PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES ${Sodium_INCLUDE_DIR} IMPORTED_CONFIGURATIONS RELEASE
    IMPORTED_LOCATION_RELEASE ${sodium_file} IMPORTED_SONAME_RELEASE ${sodium_soname})
endif()
