include(CheckCXXSourceCompiles)

# Registers a test that only says why it cannot run.
function(skip_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION SKIPPED)
endfunction()

foreach(name runtime_kernels runtime_other_kernels runtime_needy_kernels)
  add_library(${name} MODULE kernels.cpp)
  target_compile_options(${name} PRIVATE -fno-sanitize=all -fno-stack-protector)
  target_link_options(${name} PRIVATE -fno-sanitize=all -nostdlib)
endforeach()
target_compile_definitions(runtime_other_kernels PRIVATE SIGN=-1)
target_compile_definitions(runtime_needy_kernels PRIVATE NEEDY)
# clang-tidy checks a file once for each command that it finds.
set_target_properties(runtime_other_kernels runtime_needy_kernels PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF)

add_library(runtime_fixture STATIC fixture.cpp ranged_fixture.cpp steps_fixture.cpp steps_checks.cpp)
add_dependencies(runtime_fixture runtime_kernels runtime_other_kernels runtime_needy_kernels)
detc_code(runtime_fixture test)
target_include_directories(runtime_fixture PUBLIC .)
target_link_libraries(runtime_fixture PUBLIC detc_test_main detc_runtime)
target_compile_definitions(runtime_fixture PUBLIC
  KERNELS_SO="$<TARGET_FILE:runtime_kernels>"
  OTHER_KERNELS_SO="$<TARGET_FILE:runtime_other_kernels>"
  NEEDY_KERNELS_SO="$<TARGET_FILE:runtime_needy_kernels>"
  KERNELS_PTX="${CMAKE_CURRENT_SOURCE_DIR}/kernels.ptx")

detc_test(runtime_test LINKS runtime_fixture detc_runtime_verify)
target_sources(runtime_test PRIVATE c_caller.c threads/team_test.cpp)
set_source_files_properties(c_caller.c PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_target_properties(runtime_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)

# The threads' tests again, with the code that they exercise under ThreadSanitizer.
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
check_cxx_source_compiles("int main() {}" DETC_HAVE_TSAN)
unset(CMAKE_REQUIRED_FLAGS)
if(DETC_HAVE_TSAN)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lib/runtime/cpu/*.cpp)
  add_executable(runtime_tsan_test threads/team_test.cpp ${sources}
    ${PROJECT_SOURCE_DIR}/lib/runtime/bundle.cpp ${PROJECT_SOURCE_DIR}/lib/runtime/context.cpp)
  target_link_libraries(runtime_tsan_test PRIVATE runtime_fixture)
  target_compile_options(runtime_tsan_test PRIVATE -fsanitize=thread)
  target_link_options(runtime_tsan_test PRIVATE -fsanitize=thread)
  set_target_properties(runtime_tsan_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME runtime_tsan_test COMMAND runtime_tsan_test)
else()
  skip_test(runtime_tsan_test "the compiler has no ThreadSanitizer runtime")
endif()

add_subdirectory(cuda)
add_subdirectory(${PROJECT_SOURCE_DIR}/samples/app app)

# This is built for the host only so that compilers and linters see it in every build.
add_library(run_bundle OBJECT aarch64/run_bundle.cpp)
target_link_libraries(run_bundle PRIVATE detc_runtime detc_tensor)

if(DETC_BUILD_COMPILER)
  add_test(NAME runtime_installed
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(runtime_installed PROPERTIES
    SKIP_RETURN_CODE 77 ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}")

  file(GLOB graphs CONFIGURE_DEPENDS aarch64/*.json ${PROJECT_SOURCE_DIR}/samples/*/graph.json)
  list(FILTER graphs EXCLUDE REGEX /minilm/graph.json)  # It needs weights that are downloaded.
  add_test(NAME runtime_aarch64
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/aarch64/same-bits $<TARGET_FILE:detc>
            ${PROJECT_BINARY_DIR}/openssl-arm64 ${CMAKE_CURRENT_BINARY_DIR}/aarch64 ${graphs})
  set_tests_properties(runtime_aarch64 PROPERTIES SKIP_RETURN_CODE 77)
endif()
