# Fuzz targets: see docs/robustness.md. An ordinary build has no libFuzzer, and replays the seeds.
option(DETC_FUZZ "Link the fuzz targets with libFuzzer, as scripts/fuzz does" OFF)

add_library(fuzz_mutator OBJECT mutator.cpp)
target_link_libraries(fuzz_mutator PRIVATE detc_options)
add_library(fuzz_common STATIC fuzzer.cpp $<$<NOT:$<BOOL:${DETC_FUZZ}>>:replay.cpp>)
target_link_libraries(fuzz_common PUBLIC detc_tensor)

add_library(fuzz_graphs STATIC graph_checks.cpp)
target_link_libraries(fuzz_graphs PUBLIC detc_opt detc_frontend_json)

# The few parts of the command that read or show files, without the rest of it.
set(cmd ${PROJECT_SOURCE_DIR}/cmd)
file(GLOB views CONFIGURE_DEPENDS ${cmd}/inspect/*.cpp)
add_library(fuzz_command_parts STATIC
  ${views} ${cmd}/common/dims.cpp ${cmd}/common/format.cpp ${cmd}/golden/golden_file.cpp)
target_include_directories(fuzz_command_parts PUBLIC ${cmd})
target_link_libraries(fuzz_command_parts PUBLIC detc_frontend_json detc_runtime_verify)
set_target_properties(fuzz_command_parts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

if(NOT DETC_FUZZ)
  add_compile_options(-O0)
  target_compile_options(fuzz_command_parts PRIVATE -O0)
endif()

# fuzzer(READER LIBRARY...)
function(fuzzer reader)
  add_executable(${reader}_fuzzer ${reader}_fuzzer.cpp)
  target_link_libraries(${reader}_fuzzer PRIVATE fuzz_common ${ARGN})
  if(DETC_FUZZ)
    target_link_libraries(${reader}_fuzzer PRIVATE fuzz_mutator -fsanitize=fuzzer)
  endif()
endfunction()

fuzzer(golden fuzz_command_parts)
fuzzer(graph fuzz_graphs)
fuzzer(manifest fuzz_command_parts)
fuzzer(npy)
fuzzer(onnx fuzz_graphs detc_frontend_onnx)
fuzzer(safetensors)

detc_pytest(fuzz_seeds test_seeds.py)
