# Defines Md::md, for MD5. The static library is preferred, since nothing then has to be carried.

find_path(Md_INCLUDE_DIR md5.h)
find_library(Md_LIBRARY NAMES libmd.a md)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Md REQUIRED_VARS Md_LIBRARY Md_INCLUDE_DIR)

if(Md_FOUND)
  add_library(Md::md UNKNOWN IMPORTED)
  set_target_properties(Md::md PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES ${Md_INCLUDE_DIR} IMPORTED_LOCATION ${Md_LIBRARY})
endif()
