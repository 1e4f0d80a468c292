detc_test(frontend_test FOLDERS ir folding json ops quantized LINKS detc_test_common detc_frontend_folding)
detc_pytest(quantized quantized)
add_subdirectory(elementary)
add_subdirectory(onnx)
