# shellcheck shell=bash
# Builds under AddressSanitizer and UndefinedBehaviorSanitizer. Source it after common.sh.

export UBSAN_OPTIONS=print_stacktrace=1

# configure_sanitized FOLDER FLAGS OPTION...
configure_sanitized() {
  local flags="$2 -gline-tables-only -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all"
  flags+=" -fsanitize=address,undefined,float-cast-overflow"
  cmake -S . -B "$1" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_COMPILER=clang-22 -DCMAKE_CXX_COMPILER=clang++-22 \
    -DDETC_PRECOMPILE=ON "-DCMAKE_C_FLAGS=$flags" "-DCMAKE_CXX_FLAGS=$flags" \
    -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld "${@:3}"
}

# build_in FOLDER TARGET...
build_in() {
  say "Building ${*:2}"
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:2}"
}
