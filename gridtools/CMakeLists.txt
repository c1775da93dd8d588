add_library(OpenMMGridTools SHARED src/Deposition.cpp src/DistanceField.cpp src/MapValues.cpp
    src/NumberParser.cpp src/OpenDx.cpp src/RadialSum.cpp
    src/GradedAxis.cpp src/Multigrid.cpp src/PoissonBoltzmann.cpp)
file(GLOB headers CONFIGURE_DEPENDS include/gridtools/*.h)
list(FILTER headers EXCLUDE REGEX "BodyTypeFile.h$")
target_sources(OpenMMGridTools PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${headers})
target_link_libraries(OpenMMGridTools PUBLIC OpenMMGridBody)
install_library(OpenMMGridTools GridTools)

# The reader of body type files is a separate library, so that nothing else depends on libzip.
# libzip's own CMake package fails on Debian unless its command-line tools are installed too.
find_path(LIBZIP_INCLUDE_DIR zip.h)
find_library(LIBZIP_LIBRARY zip)
find_package(nlohmann_json 3.11 QUIET)
if(NOT (LIBZIP_INCLUDE_DIR AND LIBZIP_LIBRARY AND nlohmann_json_FOUND))
    string(CONCAT requirement "the C++ reader of body type files needs libzip and nlohmann-json "
        "(Debian: libzip-dev nlohmann-json3-dev; conda-forge: libzip nlohmann_json)")
    if(GRIDBODY_REQUIRE_TYPE_READER)
        message(FATAL_ERROR "GRIDBODY_REQUIRE_TYPE_READER is ON, and ${requirement}")
    endif()
    message(STATUS "Omitting OpenMM::BodyTypeFile: ${requirement}")
    return()
endif()

add_library(OpenMMBodyTypeFile SHARED src/BodyTypeFile.cpp src/NumpyArchive.cpp)
target_sources(OpenMMBodyTypeFile PUBLIC
    FILE_SET HEADERS BASE_DIRS include FILES include/gridtools/BodyTypeFile.h)
target_include_directories(OpenMMBodyTypeFile SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIR})
target_link_libraries(OpenMMBodyTypeFile
    PUBLIC OpenMMGridTools PRIVATE ${LIBZIP_LIBRARY} nlohmann_json::nlohmann_json)
if(SKBUILD)
    # The Python package reads these files with NumPy.
    set_target_properties(OpenMMBodyTypeFile PROPERTIES EXCLUDE_FROM_ALL ON)
else()
    install_library(OpenMMBodyTypeFile BodyTypeFile)
endif()
