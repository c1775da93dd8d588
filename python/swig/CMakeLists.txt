# OpenMM's own bindings use version 5 of SWIG's runtime, which SWIG has had since 4.4.
find_package(SWIG 4.4 REQUIRED)

file(GLOB public_headers ${PROJECT_SOURCE_DIR}/openmmapi/include/gridbody/*.h
    ${PROJECT_SOURCE_DIR}/gridtools/include/gridtools/*.h)
add_custom_command(OUTPUT native_wrap.cxx _native.py
    COMMAND ${SWIG_EXECUTABLE} -c++ -python -doxygen -keyword -interface _extension
        -I${PROJECT_SOURCE_DIR}/openmmapi/include -I${PROJECT_SOURCE_DIR}/gridtools/include
        -I${CMAKE_CURRENT_SOURCE_DIR} -outdir . -o native_wrap.cxx ${CMAKE_CURRENT_SOURCE_DIR}/native.i
    DEPENDS native.i openmm.i Helpers.h ${public_headers} VERBATIM)

Python_add_library(_extension MODULE WITH_SOABI native_wrap.cxx Helpers.cpp)
set_source_files_properties(native_wrap.cxx PROPERTIES COMPILE_OPTIONS "-w;-O1")
target_include_directories(_extension PRIVATE .)
target_link_libraries(_extension PRIVATE OpenMMGridTools)
set_target_properties(_extension PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _extension DESTINATION openmmgridbody)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_native.py DESTINATION openmmgridbody)

# The package checks these versions before it loads the extension.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import openmm; print(openmm.__version__)"
    OUTPUT_VARIABLE openmm_version OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(STRINGS ${SWIG_DIR}/swigrun.swg runtime_line REGEX "^#define SWIG_RUNTIME_VERSION")
string(REGEX MATCH "[0-9]+" swig_runtime ${runtime_line})
file(CONFIGURE OUTPUT _built_for.py CONTENT "OPENMM = '${openmm_version}'\nSWIG_RUNTIME = '${swig_runtime}'\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_built_for.py DESTINATION openmmgridbody)
