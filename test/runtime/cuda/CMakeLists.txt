find_program(DETC_NVCC nvcc PATHS /usr/local/cuda/bin)
cmake_path(GET DETC_NVCC PARENT_PATH toolkit_bin)
find_path(DETC_CUDA_INCLUDE cuda.h HINTS ${toolkit_bin}/../include /usr/local/cuda/include)
if(DETC_CUDA_INCLUDE)
  add_library(driver_check OBJECT driver_check.cpp)
  target_include_directories(driver_check SYSTEM PRIVATE ${DETC_CUDA_INCLUDE})
  target_link_libraries(driver_check PRIVATE detc_options)
else()
  skip_test(driver_check "there is no cuda.h")
endif()

detc_test(runtime_cuda_test LINKS runtime_fixture)
set(stand_in LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cudasim>)

# unusable_test(CASE VARIABLE=VALUE...) runs a case of unusable_test.cpp in that environment.
function(unusable_test case)
  add_test(NAME runtime_${case} COMMAND runtime_cuda_test --no-skip --test-case=${case})
  set_tests_properties(runtime_${case} PROPERTIES
    ENVIRONMENT "${ARGN}" SKIP_REGULAR_EXPRESSION SKIPPED FAIL_REGULAR_EXPRESSION " 0 passed")
endfunction()

unusable_test(no_driver LD_LIBRARY_PATH=)
unusable_test(old_driver ${stand_in} CUDASIM_DRIVER_VERSION=11040)
unusable_test(old_gpu ${stand_in} CUDASIM_COMPUTE_CAPABILITY=75)
unusable_test(no_gpu ${stand_in} CUDASIM_DEVICES=0)
