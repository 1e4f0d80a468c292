if(NOT DETC_BUILD_COMPILER)
  return()
endif()

add_library(detc_same_bits STATIC same_bits.cpp)
target_link_libraries(detc_same_bits PUBLIC detc_harness detc_backend detc_runtime)
add_dependencies(detc_same_bits cudasim)
add_subdirectory(properties)

detc_test(e2e_test LINKS detc_same_bits detc_verify)
target_compile_definitions(e2e_test PRIVATE SAMPLES="${PROJECT_SOURCE_DIR}/samples")
set_tests_properties(e2e_test PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cudasim>)
