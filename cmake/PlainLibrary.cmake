# lakevec_find_plain_library(<package> <library> <header>)
#
# The body of a find module for a shared library that has no CMake files of its own. It defines the
# target <package>::<library>.
macro(lakevec_find_plain_library package library header)
  find_path(${package}_INCLUDE_DIR ${header})
  find_library(${package}_LIBRARY lib${library}.so)
  include(FindPackageHandleStandardArgs)
  find_package_handle_standard_args(${package} REQUIRED_VARS ${package}_LIBRARY ${package}_INCLUDE_DIR)

  if(${package}_FOUND)
    file(REAL_PATH ${${package}_LIBRARY} library_file)
    string(REGEX MATCH "lib${library}[.]so[.][0-9a-z]+" library_soname ${library_file})
    add_library(${package}::${library} SHARED IMPORTED)
    set_target_properties(${package}::${library} PROPERTIES
      INTERFACE_INCLUDE_DIRECTORIES ${${package}_INCLUDE_DIR} IMPORTED_CONFIGURATIONS RELEASE
      IMPORTED_LOCATION_RELEASE ${library_file} IMPORTED_SONAME_RELEASE ${library_soname})
  endif()
endmacro()
