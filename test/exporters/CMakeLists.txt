if(DETC_BUILD_COMPILER)
  include(${PROJECT_SOURCE_DIR}/cmake/pytest.cmake)
  detc_pytest(exporters test_exports.py)
endif()
