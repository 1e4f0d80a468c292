# Defines detc::runtime, which is static and needs C++ enabled, and detc::runtime_shared.
include(CMakeFindDependencyMacro)
find_dependency(OpenSSL COMPONENTS Crypto)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/detc-targets.cmake)
