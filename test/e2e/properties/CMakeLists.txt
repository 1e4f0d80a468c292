find_package(rapidcheck REQUIRED)

detc_test(properties_test LINKS detc_same_bits rapidcheck)
target_sources(properties_test PRIVATE
  control_moves.cpp draft.cpp draft_sizes.cpp indexing_moves.cpp moves.cpp)
target_compile_definitions(properties_test PRIVATE
  LAST_GRAPH="${CMAKE_CURRENT_BINARY_DIR}/last_graph.json")
# To look further, run the program with other RC_PARAMS.
set_tests_properties(properties_test PROPERTIES ENVIRONMENT
  "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cudasim>;RC_PARAMS=seed=1 max_success=100")
