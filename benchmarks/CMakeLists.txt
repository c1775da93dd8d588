add_executable(CountSamples CountSamples.cpp ${PROJECT_SOURCE_DIR}/platforms/cpu/CpuGrids.cpp)
target_include_directories(CountSamples PRIVATE ${PROJECT_SOURCE_DIR}/platforms/cpu)
target_link_libraries(CountSamples PRIVATE GridBodyPreprocessing GridBodyHost)
set_target_properties(CountSamples PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
