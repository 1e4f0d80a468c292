if(DETC_BUILD_COMPILER)
  detc_test(opt_test LINKS detc_harness detc_opt)
endif()
