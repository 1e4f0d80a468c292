if(DETC_BUILD_COMPILER)
  detc_test(profiles_test LINKS detc_same_bits detc_verify)
  set_tests_properties(profiles_test PROPERTIES
    ENVIRONMENT LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cudasim>)
endif()
