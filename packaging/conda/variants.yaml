# C++23 needs GCC 13 or later.
cxx_compiler: [gxx]
cxx_compiler_version: ["16"]
