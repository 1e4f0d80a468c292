detc_test(cudasim_test LINKS cudasim)
target_sources(cudasim_test PRIVATE device.cpp)

find_program(NVCC nvcc PATHS /usr/local/cuda/bin)
if(NVCC)
  foreach(name kernels cub_kernels)
    add_custom_command(OUTPUT ${name}.ptx
      COMMAND ${NVCC} -ptx -arch=sm_80 -o ${name}.ptx ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu
      DEPENDS ${name}.cu scramble.h)
    target_sources(cudasim_test PRIVATE ${name}.ptx)
  endforeach()
  target_compile_definitions(cudasim_test PRIVATE CUDASIM_PTX_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
else()
  add_test(NAME cudasim_nvcc COMMAND ${CMAKE_COMMAND} -E echo "skipped: nvcc is not installed")
  set_tests_properties(cudasim_nvcc PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endif()
