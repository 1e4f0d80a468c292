detc_test(support_test LINKS detc_support)

find_path(DETC_CURAND_INCLUDE curand_kernel.h HINTS ENV CUDA_HOME /usr/local/cuda
          PATH_SUFFIXES include)
if(DETC_CURAND_INCLUDE)
  target_include_directories(support_test SYSTEM PRIVATE ${DETC_CURAND_INCLUDE})
endif()
