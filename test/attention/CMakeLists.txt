if(NOT DETC_BUILD_COMPILER)
  return()
endif()

detc_test(attention_test LINKS detc_same_bits)
set_tests_properties(attention_test PROPERTIES
  ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cudasim>)
