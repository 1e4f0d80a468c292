detc_test(opt_test FOLDERS . kernel rewrite passes fusion plan
          LINKS detc_test_common detc_opt detc_opt_plan detc_runtime_verify)
target_sources(opt_test PRIVATE before_after.cpp)
add_subdirectory(independence)
