# Settings that every target of the project shares.

add_library(detc_options INTERFACE)
target_include_directories(detc_options INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>)
# The interpreter's bits depend on the host compiler never merging a multiply and an add.
target_compile_options(detc_options INTERFACE
  -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers
  $<$<BOOL:${DETC_WERROR}>:-Werror>)

# detc_precompile(TARGET)
# Parsing the standard headers is about half the time of a typical file. A few files do not repay it.
function(detc_precompile target)
  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  if(DETC_PRECOMPILE AND count GREATER 5)
    set(headers algorithm array bit cmath filesystem functional map memory numeric optional set span
                string unordered_map variant vector)
    list(TRANSFORM headers REPLACE ".+" "$<$<COMPILE_LANGUAGE:CXX>:<\\0$<ANGLE-R>>")
    target_precompile_headers(${target} PRIVATE ${headers})
  endif()
endfunction()

# detc_library(NAME [FOLDERS sub...] [LINKS target...])
# A static library of the .cpp files in the current folder and in the named subfolders.
function(detc_library name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;LINKS" ${ARGN})
  list(TRANSFORM ARG_FOLDERS APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${ARG_FOLDERS})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC $<BUILD_INTERFACE:detc_options> ${ARG_LINKS})
  detc_precompile(${name})
endfunction()

# detc_test(NAME [LINKS target...])
# A doctest program of the *_test.cpp files in the current folder.
function(detc_test name)
  cmake_parse_arguments(ARG "" "" "LINKS" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE detc_test_main ${ARG_LINKS})
  detc_precompile(${name})
  add_test(NAME ${name} COMMAND ${name})
endfunction()
