find_path(DETC_CURAND_INCLUDE curand_kernel.h HINTS ENV CUDA_HOME /usr/local/cuda
          PATH_SUFFIXES include)

find_package(doctest REQUIRED)

add_library(detc_test_main STATIC main.cpp)
target_link_libraries(detc_test_main PUBLIC detc_options doctest::doctest)
target_include_directories(detc_test_main PUBLIC .)
target_compile_definitions(detc_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
# Test bodies spend their time in the libraries, and build several times faster unoptimised.
target_compile_options(detc_test_main INTERFACE -O0)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
