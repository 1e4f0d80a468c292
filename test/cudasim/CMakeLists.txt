# The stand-in CUDA driver: see docs/internals/cudasim.md. It uses nothing from lib/ and no CUDA
# toolkit.
file(GLOB sources CONFIGURE_DEPENDS *.cpp driver/*.cpp instructions/*.cpp machine/*.cpp ptx/*.cpp)
add_library(cudasim SHARED ${sources})
target_include_directories(cudasim PRIVATE .)
# Every GPU test waits for it, so it is optimised in every build type.
target_compile_options(cudasim PRIVATE
  $<TARGET_PROPERTY:detc_options,INTERFACE_COMPILE_OPTIONS>
  -O2 -fno-math-errno -fno-strict-aliasing -fno-unroll-loops)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(cudasim PRIVATE -march=x86-64-v3)
endif()
set_target_properties(cudasim PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/cudasim
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)

if(DETC_PRECOMPILE)
  target_precompile_headers(cudasim PRIVATE
    <algorithm> <cmath> <functional> <map> <memory> <mutex> <optional> <span> <string> <vector>)
endif()

add_subdirectory(tests)
