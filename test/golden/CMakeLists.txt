detc_pytest(golden .)
detc_test(golden_test LINKS detc_golden)
target_compile_definitions(golden_test PRIVATE
  BUNDLE="${PROJECT_SOURCE_DIR}/test/compatibility/f32/bundle")
