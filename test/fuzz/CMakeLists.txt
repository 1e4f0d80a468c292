# Fuzz targets: see docs/robustness.md. An ordinary build has no libFuzzer, and replays the seeds.
option(DETC_FUZZ "Link the fuzz targets with libFuzzer, as scripts/fuzz does" OFF)

add_library(fuzz_mutator OBJECT mutator.cpp)
target_link_libraries(fuzz_mutator PRIVATE detc_options)
add_library(fuzz_common STATIC fuzzer.cpp $<$<NOT:$<BOOL:${DETC_FUZZ}>>:replay.cpp>)
target_link_libraries(fuzz_common PUBLIC detc_tensor)

add_library(fuzz_graphs STATIC graph_checks.cpp)
target_link_libraries(fuzz_graphs PUBLIC detc_opt detc_opt_independence detc_frontend_json)

if(NOT DETC_FUZZ)
  add_compile_options(-O0)
endif()

# fuzzer(READER LIBRARY...)
function(fuzzer reader)
  add_executable(${reader}_fuzzer ${reader}_fuzzer.cpp)
  target_link_libraries(${reader}_fuzzer PRIVATE fuzz_common ${ARGN})
  if(DETC_FUZZ)
    target_link_libraries(${reader}_fuzzer PRIVATE fuzz_mutator -fsanitize=fuzzer)
  endif()
endfunction()

fuzzer(gguf detc_frontend_quantized)
fuzzer(golden detc_golden)
fuzzer(graph fuzz_graphs)
fuzzer(manifest detc_inspect detc_runtime_verify)
fuzzer(npy)
fuzzer(onnx fuzz_graphs detc_frontend_onnx)
fuzzer(safetensors)

detc_pytest(fuzz_seeds test_seeds.py)
