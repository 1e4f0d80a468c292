# Compiles through ccache where it is installed, unless the caller has chosen a launcher.

find_program(DETC_CCACHE ccache)
if(DETC_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # Depend mode spares a miss a run of the preprocessor. Precompiled headers need the rest.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${DETC_CCACHE})
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()
