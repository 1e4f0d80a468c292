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

  # CUTLASS's headers come in a Python package.
  execute_process(
    COMMAND ${Python3_EXECUTABLE} -c "import sysconfig; print(sysconfig.get_path('purelib'))"
    OUTPUT_VARIABLE packages OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_path(CUTLASS_INCLUDE_DIR cutlass/cutlass.h HINTS ${packages}/cutlass_library/source/include)
  if(CUTLASS_INCLUDE_DIR)
    add_custom_command(OUTPUT cutlass_gemm.ptx
      COMMAND ${NVCC} -ptx -arch=sm_80 -std=c++17 --expt-relaxed-constexpr -DNDEBUG -w
              -I${CUTLASS_INCLUDE_DIR} -o cutlass_gemm.ptx ${CMAKE_CURRENT_SOURCE_DIR}/cutlass_gemm.cu
      DEPENDS cutlass_gemm.cu)
    target_sources(cudasim_test PRIVATE cutlass_gemm.ptx)
    target_compile_definitions(cudasim_test PRIVATE CUDASIM_CUTLASS)
  else()
    add_test(NAME cudasim_cutlass COMMAND ${CMAKE_COMMAND} -E echo "skipped: CUTLASS is not installed")
    set_tests_properties(cudasim_cutlass PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
  endif()
else()
  add_test(NAME cudasim_nvcc COMMAND ${CMAKE_COMMAND} -E echo "skipped: nvcc is not installed")
  set_tests_properties(cudasim_nvcc PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endif()
