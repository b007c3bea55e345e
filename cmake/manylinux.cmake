# The toolchain of `make release`, whose binaries run on any x86-64 Linux with glibc 2.28. The
# Makefile installs both prefixes, from the lists of the same names in requirements/.
cmake_path(SET tools NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/manylinux-tools)
cmake_path(SET runtime NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../build/manylinux-runtime)

set(CMAKE_C_COMPILER ${tools}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${tools}/bin/x86_64-conda-linux-gnu-g++)

# A library that is not among the tools is Debian's, as in every other build. Debian's headers are
# searched last, so that they hide none of glibc 2.28.
list(APPEND CMAKE_PREFIX_PATH ${tools})
set(CMAKE_LIBRARY_ARCHITECTURE x86_64-linux-gnu)
set(CMAKE_CXX_FLAGS_INIT "-idirafter /usr/include")
# The sysroot has the headers of Linux 4.18, which do not yet name this constant.
string(APPEND CMAKE_CXX_FLAGS_INIT " -DFUSE_SUPER_MAGIC=0x65735546")

# lakevec and Arrow must share the system's libstdc++, since exceptions and objects pass between
# them. The linker sees the oldest shared one first, and takes only what that lacks, such as
# std::filesystem, from the compiler's static one. Those parts stay hidden from other libraries.
set(CMAKE_CXX_STANDARD_LIBRARIES_INIT
  "${runtime}/lib/libstdc++.so.6 -static-libstdc++ -Wl,--exclude-libs,libstdc++.a")
