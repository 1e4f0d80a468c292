cmake_minimum_required(VERSION 3.20)
project(gpt2 LANGUAGES CXX)

if(NOT TARGET detc::runtime)
  find_package(detc REQUIRED)
endif()

add_executable(gpt2 cache.cpp generator.cpp main.cpp tokenizer.cpp)
target_compile_features(gpt2 PRIVATE cxx_std_17)
target_link_libraries(gpt2 PRIVATE detc::runtime ${CMAKE_DL_LIBS})
