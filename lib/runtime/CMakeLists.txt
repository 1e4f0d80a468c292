include(CMakePackageConfigHelpers)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)

add_library(detc_manifest STATIC manifest_checks.cpp manifest_reader.cpp manifest_writer.cpp)
target_link_libraries(detc_manifest PUBLIC detc_support)

# The archive holds all of the project's code that it needs, so that it installs as one file.
file(GLOB sources CONFIGURE_DEPENDS bundle.cpp c_api.cpp check_log.cpp context.cpp
  cpu/*.cpp cuda/*.cpp)
add_library(detc_runtime STATIC
  ${sources} $<TARGET_OBJECTS:detc_manifest> $<TARGET_OBJECTS:detc_support>)
target_link_libraries(detc_runtime PRIVATE
  $<BUILD_INTERFACE:detc_options> OpenSSL::Crypto Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(c_api.cpp PROPERTIES
  COMPILE_DEFINITIONS DETC_VERSION="${PROJECT_VERSION}")

add_library(detc_runtime_shared SHARED $<TARGET_OBJECTS:detc_runtime>)
target_link_libraries(detc_runtime_shared PRIVATE detc_manifest Threads::Threads ${CMAKE_DL_LIBS})
# It is never unloaded, because the pool's threads last as long as the process.
target_link_options(detc_runtime_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete)
set_target_properties(detc_runtime_shared PROPERTIES
  OUTPUT_NAME detc_runtime SOVERSION 1 LINKER_LANGUAGE CXX
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

foreach(name runtime runtime_shared)
  target_include_directories(detc_${name} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(detc_${name} PROPERTIES EXPORT_NAME ${name})
  add_library(detc::${name} ALIAS detc_${name})
endforeach()

file(GLOB sources CONFIGURE_DEPENDS verify/*.cpp)
add_library(detc_verify STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(detc_verify PUBLIC detc_runtime detc_manifest)

# Both descriptions find the library from their own place, so an installed tree can be moved.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/detc)
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH package_to_bin
  ${CMAKE_INSTALL_FULL_LIBDIR}/cmake/detc ${CMAKE_INSTALL_FULL_BINDIR})
configure_file(package/detc-config.cmake.in detc-config.cmake @ONLY)
configure_file(package/detc.pc.in detc.pc @ONLY)
write_basic_package_version_file(detc-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS detc_runtime detc_runtime_shared EXPORT detc-targets COMPONENT runtime)
install(EXPORT detc-targets NAMESPACE detc:: DESTINATION ${package_dir} COMPONENT runtime)
install(FILES include/detc.h include/detc.hpp TYPE INCLUDE COMPONENT runtime)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/detc-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/detc-config-version.cmake
              ${PROJECT_SOURCE_DIR}/cmake/detc_add_bundle.cmake
        DESTINATION ${package_dir} COMPONENT runtime)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/detc.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT runtime)
