detc_test(support_test LINKS detc_support)

if(DETC_CURAND_INCLUDE)
  target_include_directories(support_test SYSTEM PRIVATE ${DETC_CURAND_INCLUDE})
endif()
