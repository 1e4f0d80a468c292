find_package(Python3 3.11 COMPONENTS Interpreter)
if(Python3_FOUND)
  execute_process(COMMAND ${Python3_EXECUTABLE} -c "import pytest"
                  RESULT_VARIABLE pytest_missing OUTPUT_QUIET ERROR_QUIET)
endif()

# detc_pytest(NAME FILE)
# Runs a file of pytest tests on the detc command: see test/conftest.py.
function(detc_pytest name file)
  if(Python3_FOUND AND NOT pytest_missing)
    add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -m pytest ${CMAKE_CURRENT_SOURCE_DIR}/${file})
  else()
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED: scripts/test installs pytest")
  endif()
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT DETC_BUILD=${PROJECT_BINARY_DIR}
    SKIP_REGULAR_EXPRESSION "SKIPPED: scripts/test"
    SKIP_RETURN_CODE 77)
endfunction()
