# Builds the plugin library for one platform from the sources that match a pattern.
function(add_platform name pattern)
    file(GLOB sources CONFIGURE_DEPENDS ${pattern})
    set(target OpenMMGridBody${name})
    add_library(${target} MODULE ${sources})
    target_link_libraries(${target} PRIVATE OpenMMGridBody Eigen3::Eigen ${ARGN})
    set_target_properties(${target} PROPERTIES
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins
        INSTALL_RPATH "$ORIGIN;$ORIGIN/..")
    install(TARGETS ${target} DESTINATION ${GRIDBODY_LIBRARY_DIR}/plugins)
    message(STATUS "Building for the ${name} platform")
endfunction()

# Builds a static library from the sources in a directory and its subdirectories.
function(add_component name directory)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cpp)
    add_library(${name} STATIC EXCLUDE_FROM_ALL ${sources})
    target_include_directories(${name} PUBLIC ${directory})
    target_link_libraries(${name} PUBLIC OpenMMGridBody Eigen3::Eigen ${ARGN})
endfunction()

add_component(GridBodyPreprocessing preprocessing)
add_component(GridBodyHost host)
add_platform(Reference reference/*.cpp GridBodyHost)
add_platform(CPU cpu/*.cpp GridBodyPreprocessing GridBodyHost)
function(add_vector_kernels name width)
    add_library(GridBody-${name} OBJECT cpu/simd/VectorKernels.cpp)
    target_include_directories(GridBody-${name} PRIVATE cpu)
    target_compile_definitions(GridBody-${name} PRIVATE VECTOR_SET=${name}Kernels VECTOR_WIDTH=${width})
    target_compile_options(GridBody-${name} PRIVATE -fno-math-errno -ffp-contract=fast ${ARGN})
    target_link_libraries(OpenMMGridBodyCPU PRIVATE GridBody-${name})
endfunction()
add_vector_kernels(scalar 1 -fno-tree-vectorize)
add_vector_kernels(portable 4)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_vector_kernels(avx2 8 -mavx2 -mfma)
    add_vector_kernels(avx512 16 -mavx512f -mfma)
endif()

if(NOT GRIDBODY_BUILD_GPU)
    return()
endif()

file(GLOB kernels CONFIGURE_DEPENDS */kernels/*.cc)
set(embed_script ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake)
add_custom_command(OUTPUT KernelSources.cpp
    COMMAND ${CMAKE_COMMAND} "-DSOURCES=${kernels}" -DOUTPUT=KernelSources.cpp -P ${embed_script}
    DEPENDS ${kernels} ${embed_script} VERBATIM)
add_component(GridBodyCommon common GridBodyPreprocessing)
target_sources(GridBodyCommon PRIVATE KernelSources.cpp)

find_package(CUDAToolkit QUIET)
if(CUDAToolkit_FOUND AND TARGET OpenMM::CUDA)
    add_platform(CUDA cuda/*.cpp GridBodyCommon OpenMM::CUDA CUDA::cuda_driver)
else()
    message(STATUS "Leaving out CUDA, which needs the CUDA toolkit and OpenMM's CUDA platform")
endif()

find_package(OpenCL QUIET)
if(OpenCL_FOUND AND TARGET OpenMM::OpenCL)
    add_platform(OpenCL opencl/*.cpp GridBodyCommon OpenMM::OpenCL OpenCL::OpenCL)
else()
    message(STATUS "Leaving out OpenCL, which needs the OpenCL headers and OpenMM's OpenCL platform")
endif()
