# LLVM 22, shared, and its ELF linker, as the target `detc_llvm`.

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_library(DETC_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
find_library(DETC_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
set(lld ${DETC_LLD_ELF} ${DETC_LLD_COMMON})

add_library(detc_llvm INTERFACE)
target_link_libraries(detc_llvm INTERFACE ${lld} LLVM z zstd)
