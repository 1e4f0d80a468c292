add_library(detc_same_bits STATIC same_bits.cpp ranged_bits.cpp)
target_link_libraries(detc_same_bits PUBLIC
  detc_test_common detc_backend_bundle detc_llvm detc_runtime_verify)
detc_code(detc_same_bits light)
add_dependencies(detc_same_bits cudasim)
add_subdirectory(properties)

detc_test(attention_test FOLDERS attention LINKS detc_same_bits)
detc_test(control_test FOLDERS control LINKS detc_same_bits)
detc_test(profiles_test FOLDERS profiles LINKS detc_same_bits)
detc_test(ranges_test FOLDERS ranges LINKS detc_same_bits)
detc_test(e2e_test LINKS detc_same_bits)
target_compile_definitions(e2e_test PRIVATE SAMPLES="${PROJECT_SOURCE_DIR}/samples")
if(DETC_CURAND_INCLUDE)
  target_include_directories(e2e_test SYSTEM PRIVATE ${DETC_CURAND_INCLUDE})
endif()

detc_pytest(extensions test_extensions.py)
# That test cross-builds the program which runs a bundle under qemu.
set_tests_properties(extensions PROPERTIES DEPENDS runtime_aarch64)
