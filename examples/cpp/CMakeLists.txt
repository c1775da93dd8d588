# A separate project that uses an installed OpenMM-GridBody. Set CMAKE_PREFIX_PATH to its installation prefix.
cmake_minimum_required(VERSION 4.4)
project(GridBodyExamples LANGUAGES CXX)

find_package(OpenMMGridBody REQUIRED)
add_compile_definitions(OPENMM_PLUGINS="${OpenMM_PLUGIN_DIR}" GRIDBODY_PLUGINS="${OpenMMGridBody_PLUGIN_DIR}")

add_executable(diffuse Diffuse.cpp)
target_link_libraries(diffuse PRIVATE OpenMM::GridBody)

if(TARGET OpenMM::BodyTypeFile)
    add_executable(replicate Replicate.cpp)
    target_link_libraries(replicate PRIVATE OpenMM::GridBody OpenMM::GridTools OpenMM::BodyTypeFile)
else()
    message(STATUS "Omitting replicate: OpenMM-GridBody was built without libzip and nlohmann-json")
endif()
