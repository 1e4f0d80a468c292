# Settings that every target of the project shares.

add_library(detc_options INTERFACE)
target_include_directories(detc_options INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/generated>)
# The interpreter's bits depend on the host compiler never merging a multiply and an add.
target_compile_options(detc_options INTERFACE
  -ffp-contract=off -Wall -Wextra -Wno-missing-field-initializers
  $<$<BOOL:${DETC_WERROR}>:-Werror>)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/detc_version.h
     CONTENT "#pragma once\n\n#define DETC_VERSION \"${PROJECT_VERSION}\"\n")

# How far each kind of code is optimised. `hot` code takes the build type's level. `light` code takes
# no time to speak of, and test bodies spend theirs in the libraries, so those build sooner instead.
set(DETC_OPTIONS_hot "")
set(DETC_OPTIONS_light $<$<CONFIG:Release>:-O1>)
set(DETC_OPTIONS_test -O0 -fPIC)

# detc_code(TARGET KIND)
# Parsing the standard headers is about half the time of a typical file, so the targets of one kind
# share them precompiled.
function(detc_code target kind)
  target_compile_options(${target} PRIVATE ${DETC_OPTIONS_${kind}})
  if(NOT DETC_PRECOMPILE)
    return()
  endif()
  set(owner detc_headers_${kind})
  if(NOT TARGET ${owner})
    set(headers algorithm array bit charconv cmath deque filesystem functional future map memory
                numeric optional ranges set span string unordered_map variant vector)
    list(TRANSFORM headers REPLACE ".+" "<\\0>")
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/empty.cpp CONTENT "")
    add_library(${owner} STATIC EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/generated/empty.cpp)
    target_link_libraries(${owner} PRIVATE detc_options)
    target_compile_options(${owner} PRIVATE ${DETC_OPTIONS_${kind}})
    target_precompile_headers(${owner} PRIVATE ${headers})
  endif()
  target_precompile_headers(${target} REUSE_FROM ${owner})
endfunction()

# detc_layer(FOLDER [USES layer...] [FOLDERS sub...] [LINKS target...] [LIGHT] [SELF_CONTAINED])
# A static library of the .cpp files in FOLDER and its named subfolders. That of opt/passes is
# detc_opt_passes. LINKS are for the layer alone, and LIGHT is its kind of code. A SELF_CONTAINED
# archive takes in the objects of the layers that it uses, by rules of its own.
function(detc_layer folder)
  cmake_parse_arguments(ARG "LIGHT;SELF_CONTAINED" "" "USES;FOLDERS;LINKS" ${ARGN})
  string(REPLACE / _ name detc_${folder})
  list(TRANSFORM ARG_USES REPLACE / _)
  list(TRANSFORM ARG_USES PREPEND detc_)
  list(TRANSFORM ARG_FOLDERS REPLACE ".+" "${folder}/\\0/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp ${ARG_FOLDERS})
  add_library(${name} STATIC ${sources})
  if(ARG_SELF_CONTAINED)
    target_link_libraries(${name} PRIVATE $<BUILD_INTERFACE:detc_options> ${ARG_LINKS})
  else()
    target_link_libraries(${name} PUBLIC detc_options ${ARG_USES} PRIVATE ${ARG_LINKS})
  endif()
  if(ARG_LIGHT)
    detc_code(${name} light)
  else()
    detc_code(${name} hot)
  endif()
endfunction()

# detc_test(NAME [FOLDERS sub...] [LINKS target...])
# A doctest program of the *_test.cpp files in the current folder, or else in the named subfolders.
function(detc_test name)
  cmake_parse_arguments(ARG "" "" "FOLDERS;LINKS" ${ARGN})
  if(NOT ARG_FOLDERS)
    set(ARG_FOLDERS .)
  endif()
  list(TRANSFORM ARG_FOLDERS APPEND /*_test.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE detc_test_main ${ARG_LINKS})
  detc_code(${name} test)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/cudasim)
endfunction()
