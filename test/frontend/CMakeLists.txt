detc_test(frontend_test FOLDERS json ops LINKS detc_test_common)
add_subdirectory(elementary)
add_subdirectory(onnx)
