if(DETC_BUILD_COMPILER)
  detc_test(passes_test LINKS detc_harness detc_opt detc_verify)
endif()
