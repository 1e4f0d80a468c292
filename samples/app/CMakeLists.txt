cmake_minimum_required(VERSION 3.20)
project(classify LANGUAGES CXX)

if(NOT TARGET detc::runtime)
  find_package(detc REQUIRED)
endif()

add_executable(classify classify.cpp)
target_compile_features(classify PRIVATE cxx_std_17)
target_link_libraries(classify PRIVATE detc::runtime)
