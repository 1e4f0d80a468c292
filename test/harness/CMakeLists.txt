if(DETC_BUILD_COMPILER)
  detc_library(detc_harness LINKS detc_frontend)
  target_include_directories(detc_harness PUBLIC ..)
endif()
