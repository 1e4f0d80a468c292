detc_test(tensor_test LINKS detc_tensor)

if(DETC_CURAND_INCLUDE)
  target_include_directories(tensor_test SYSTEM PRIVATE ${DETC_CURAND_INCLUDE})
endif()
