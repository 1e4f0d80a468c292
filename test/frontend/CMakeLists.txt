if(DETC_BUILD_COMPILER)
  detc_test(frontend_test LINKS detc_harness)
endif()
