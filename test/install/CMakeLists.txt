foreach(script build-step fetch-content getting-started packages)
  add_test(NAME install_${script}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(install_${script} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
