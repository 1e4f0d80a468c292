detc_test(compatibility_coverage LINKS detc_frontend_json)
target_compile_definitions(compatibility_coverage PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")

detc_pytest(compatibility test_compatibility.py)
# That test cross-builds the program which runs a bundle under qemu.
set_tests_properties(compatibility PROPERTIES DEPENDS runtime_aarch64)
