detc_test(frontend_test FOLDERS ir folding json ops LINKS detc_test_common detc_frontend_folding)
add_subdirectory(elementary)
add_subdirectory(onnx)
