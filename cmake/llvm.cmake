# LLVM 22 and its ELF linker. A program that links the back end also links `detc_llvm`, which is
# shared, or the archives of static_detc.cmake.

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_library(DETC_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
find_library(DETC_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
set(lld ${DETC_LLD_ELF} ${DETC_LLD_COMMON})

add_library(detc_llvm_headers INTERFACE)
target_include_directories(detc_llvm_headers SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})

add_library(detc_llvm INTERFACE)
target_link_libraries(detc_llvm INTERFACE ${lld} LLVM z zstd)
