cmake_minimum_required(VERSION 4.4)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version ${version_line})
project(OpenMMGridBody VERSION ${version} LANGUAGES CXX)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    message(FATAL_ERROR "${CMAKE_CXX_COMPILER} is GCC ${CMAKE_CXX_COMPILER_VERSION}, but GCC 13 or later is "
        "required. Set CXX to a newer compiler, and delete the build directory.")
endif()

option(GRIDBODY_BUILD_TESTS "Build the C++ tests" OFF)
option(GRIDBODY_BUILD_GPU "Build the CUDA and OpenCL platforms, if their toolkits are found" ON)
option(GRIDBODY_REQUIRE_TYPE_READER "Fail unless libzip and nlohmann-json are found" OFF)
option(GRIDBODY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Parsing Eigen's and OpenMM's headers dominates each file's time, so a target's files compile together.
set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile the sources of each target in batches")
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
# Clang's static analyzer checks the sources that a file includes only if that file has this prefix.
define_property(TARGET PROPERTY UNITY_BUILD_FILENAME_PREFIX INITIALIZE_FROM_VARIABLE GRIDBODY_UNITY_BUILD_FILENAME_PREFIX)
set(GRIDBODY_UNITY_BUILD_FILENAME_PREFIX UnifiedSource)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
# Nothing here traps on floating-point exceptions, and -fno-trapping-math lets floor() be inlined.
add_compile_options(-Wall -Wextra -fno-trapping-math)
if(GRIDBODY_SANITIZE)
    # Checking the scope and the address of each of Eigen's temporaries would make the tests take too long.
    # AddressSanitizer still reports invalid pointers. Hidden inline functions keep the libraries from
    # calling the unoptimized copies in the test executable.
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
        -fno-sanitize-address-use-after-scope -fno-sanitize=null,alignment,pointer-overflow,object-size
        -fvisibility-inlines-hidden)
    add_link_options(-fsanitize=address,undefined)
endif()

if(SKBUILD)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
endif()
list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
find_package(OpenMM REQUIRED)
# The cmeel-eigen wheel puts Eigen beside the Python packages of the build.
if(Python_EXECUTABLE)
    execute_process(
        COMMAND ${Python_EXECUTABLE} -c "import cmeel; print(cmeel.__path__[0] + '.prefix')"
        OUTPUT_VARIABLE eigen_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
find_package(Eigen3 REQUIRED NO_MODULE HINTS ${eigen_hint})

# The layout is OpenMM's: the libraries are in one directory, and the platforms are in its plugins/.
if(SKBUILD)
    set(GRIDBODY_LIBRARY_DIR openmmgridbody/lib)
else()
    set(GRIDBODY_LIBRARY_DIR lib)
    set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# Installs a library. Outside the Python package, also installs its headers and exports OpenMM::<export_name>.
function(install_library target export_name)
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${export_name} INSTALL_RPATH "$ORIGIN")
    if(SKBUILD)
        install(TARGETS ${target} DESTINATION ${GRIDBODY_LIBRARY_DIR})
    else()
        install(TARGETS ${target} EXPORT OpenMMGridBodyTargets
            LIBRARY DESTINATION ${GRIDBODY_LIBRARY_DIR} FILE_SET HEADERS DESTINATION include)
    endif()
endfunction()

file(GLOB api_headers CONFIGURE_DEPENDS openmmapi/include/*.h openmmapi/include/gridbody/*.h)
file(GLOB_RECURSE api_sources CONFIGURE_DEPENDS openmmapi/src/*.cpp serialization/*.cpp)
add_library(OpenMMGridBody SHARED ${api_sources})
target_sources(OpenMMGridBody PUBLIC FILE_SET HEADERS BASE_DIRS openmmapi/include FILES ${api_headers})
target_compile_features(OpenMMGridBody PUBLIC cxx_std_23)
target_link_libraries(OpenMMGridBody PUBLIC OpenMM::OpenMM PRIVATE Eigen3::Eigen)
install_library(OpenMMGridBody GridBody)

add_subdirectory(gridtools)
add_subdirectory(platforms)
if(SKBUILD)
    add_subdirectory(python/swig)
else()
    include(InstallPackage)
endif()
if(GRIDBODY_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests/cpp)
    add_subdirectory(benchmarks)
    # This target only gives the linter the compile commands of the examples.
    add_library(Example OBJECT EXCLUDE_FROM_ALL examples/cpp/Diffuse.cpp examples/cpp/Replicate.cpp)
    target_link_libraries(Example PRIVATE OpenMMGridTools)
    set_target_properties(Example PROPERTIES UNITY_BUILD OFF)
    target_compile_definitions(Example PRIVATE OPENMM_PLUGINS="" GRIDBODY_PLUGINS="")
endif()
