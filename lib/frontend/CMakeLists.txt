add_subdirectory(ir)
detc_library(detc_frontend FOLDERS elementary interface interpreter lowering reader LINKS detc_ir)
add_subdirectory(onnx)
