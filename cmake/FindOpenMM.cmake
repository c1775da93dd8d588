# Finds OpenMM in OPENMM_DIR, or else through the Python interpreter of the build. Defines
# OpenMM::OpenMM, OpenMM::CUDA and OpenMM::OpenCL if OpenMM has them, OpenMM_ROOT_DIR and OpenMM_PLUGIN_DIR.

set(OPENMM_DIR "$ENV{OPENMM_DIR}" CACHE PATH "The directory that contains OpenMM's include and lib")
set(openmm_root ${OPENMM_DIR})
if(NOT openmm_root AND Python_EXECUTABLE)
    execute_process(
        COMMAND ${Python_EXECUTABLE} -c "import openmm.version; print(openmm.version.openmm_library_path)"
        OUTPUT_VARIABLE openmm_library_path OUTPUT_STRIP_TRAILING_WHITESPACE)
    cmake_path(GET openmm_library_path PARENT_PATH openmm_root)
endif()

find_path(OpenMM_INCLUDE_DIR OpenMM.h HINTS ${openmm_root}/include ${OpenMM_BUILT_WITH}/include NO_CACHE)
find_library(OpenMM_LIBRARY OpenMM HINTS ${openmm_root}/lib ${OpenMM_BUILT_WITH}/lib NO_CACHE)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(OpenMM REQUIRED_VARS OpenMM_LIBRARY OpenMM_INCLUDE_DIR
    REASON_FAILURE_MESSAGE "Install OpenMM 8.6, or set OPENMM_DIR to its installation directory.")

get_filename_component(OpenMM_ROOT_DIR ${OpenMM_INCLUDE_DIR}/.. ABSOLUTE)
cmake_path(REPLACE_FILENAME OpenMM_LIBRARY plugins OUTPUT_VARIABLE OpenMM_PLUGIN_DIR)
if(TARGET OpenMM::OpenMM)
    return()
endif()

add_library(OpenMM::OpenMM SHARED IMPORTED)
set_target_properties(OpenMM::OpenMM PROPERTIES
    IMPORTED_LOCATION ${OpenMM_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES "${OpenMM_INCLUDE_DIR};${OpenMM_INCLUDE_DIR}/openmm/reference")

foreach(platform CUDA OpenCL)
    if(EXISTS ${OpenMM_PLUGIN_DIR}/libOpenMM${platform}.so)
        add_library(OpenMM::${platform} SHARED IMPORTED)
        set_target_properties(OpenMM::${platform} PROPERTIES
            IMPORTED_LOCATION ${OpenMM_PLUGIN_DIR}/libOpenMM${platform}.so)
    endif()
endforeach()
