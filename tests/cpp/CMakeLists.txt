# An installed GoogleTest is used if there is one.
include(FetchContent)
set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF)
FetchContent_Declare(googletest
    URL https://github.com/google/googletest/archive/refs/tags/v1.18.0.tar.gz
    FIND_PACKAGE_ARGS NAMES GTest)
FetchContent_MakeAvailable(googletest)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT TARGET OpenMMBodyTypeFile)
    list(FILTER sources EXCLUDE REGEX "TestBodyTypeFile.cpp$")
endif()
add_executable(TestGridBody ${sources})
target_link_libraries(TestGridBody PRIVATE OpenMMGridTools Eigen3::Eigen GTest::gtest)
if(TARGET OpenMMBodyTypeFile)
    target_link_libraries(TestGridBody PRIVATE OpenMMBodyTypeFile)
    target_compile_definitions(TestGridBody PRIVATE STORED_DIRECTORY="${PROJECT_SOURCE_DIR}/tests/python/stored")
endif()
target_include_directories(TestGridBody PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(TestGridBody PRIVATE $<IF:$<BOOL:${GRIDBODY_SANITIZE}>,-O0,-O1>)
# The default prefix omits the path-sensitive analysis, which is slow on GoogleTest's macros.
set_target_properties(TestGridBody PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} UNITY_BUILD_FILENAME_PREFIX unity_)

# There are only two shards, because each process recompiles OpenMM's kernels.
foreach(shard 0 1)
    add_test(NAME cpp-${shard} COMMAND TestGridBody --gtest_brief=1)
    set_tests_properties(cpp-${shard} PROPERTIES
        ENVIRONMENT "OPENMM_PLUGIN_DIR=${OpenMM_PLUGIN_DIR};GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()
