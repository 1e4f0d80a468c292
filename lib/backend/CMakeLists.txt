include(${PROJECT_SOURCE_DIR}/cmake/llvm.cmake)
find_package(Threads REQUIRED)

# Whatever links this also links LLVM: `detc_llvm`, or the archives of cmake/static_detc.cmake.
detc_library(detc_backend_code FOLDERS cpu cuda cuda/tensor
             LINKS detc_opt detc_manifest Threads::Threads)
target_include_directories(detc_backend_code SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
# A compile spends its time in LLVM, and not in the code that feeds it.
target_compile_options(detc_backend_code PRIVATE $<$<CONFIG:Release>:-O1>)
set_source_files_properties(compile.cpp PROPERTIES COMPILE_DEFINITIONS
  DETC_VERSION="${PROJECT_VERSION}")

add_library(detc_backend INTERFACE)
target_link_libraries(detc_backend INTERFACE detc_backend_code detc_llvm)
