# A project of its own, which same-bits cross-builds. It takes in the runtime as FetchContent would.
cmake_minimum_required(VERSION 3.25)
project(run_bundle LANGUAGES CXX)

add_subdirectory(../../.. detc EXCLUDE_FROM_ALL)
add_executable(run_bundle run_bundle.cpp)
target_compile_features(run_bundle PRIVATE cxx_std_20)
target_link_libraries(run_bundle PRIVATE detc::runtime detc_tensor)
