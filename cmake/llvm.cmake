# LLVM 22 and its ELF linker, as `detc_llvm` (the shared libLLVM) and `detc_llvm_static` (only the
# three back ends that detc uses, for a program that must run where LLVM is not installed).

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_library(DETC_LLD_ELF lldELF HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
find_library(DETC_LLD_COMMON lldCommon HINTS ${LLVM_LIBRARY_DIRS} REQUIRED)
set(lld ${DETC_LLD_ELF} ${DETC_LLD_COMMON})

add_library(detc_llvm INTERFACE)
target_link_libraries(detc_llvm INTERFACE ${lld} LLVM z zstd)

llvm_map_components_to_libnames(components X86 AArch64 NVPTX passes lto dtlto option)
add_library(detc_llvm_static INTERFACE)
target_link_libraries(detc_llvm_static INTERFACE ${lld} ${components} z zstd)
