# Installs the files that find_package(OpenMMGridBody) needs.
include(CMakePackageConfigHelpers)
set(package_dir lib/cmake/OpenMMGridBody)
configure_package_config_file(cmake/OpenMMGridBodyConfig.cmake.in OpenMMGridBodyConfig.cmake
    INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(OpenMMGridBodyConfigVersion.cmake COMPATIBILITY SameMinorVersion)

install(EXPORT OpenMMGridBodyTargets NAMESPACE OpenMM:: DESTINATION ${package_dir})
install(FILES cmake/FindOpenMM.cmake ${PROJECT_BINARY_DIR}/OpenMMGridBodyConfig.cmake
    ${PROJECT_BINARY_DIR}/OpenMMGridBodyConfigVersion.cmake DESTINATION ${package_dir})
