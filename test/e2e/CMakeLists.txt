if(NOT DETC_BUILD_COMPILER)
  return()
endif()

detc_test(e2e_test LINKS detc_harness detc_backend detc_runtime)
target_sources(e2e_test PRIVATE same_bits.cpp)
add_dependencies(e2e_test cudasim)
set_tests_properties(e2e_test PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cudasim>)
