find_package(Threads REQUIRED)

add_library(detc_manifest STATIC manifest_checks.cpp manifest_reader.cpp manifest_writer.cpp)
target_link_libraries(detc_manifest PUBLIC detc_support)

file(GLOB sources CONFIGURE_DEPENDS bundle.cpp c_api.cpp context.cpp cpu/*.cpp cuda/*.cpp)
add_library(detc_runtime STATIC ${sources})
target_include_directories(detc_runtime PUBLIC include)
target_link_libraries(detc_runtime PUBLIC detc_manifest Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(c_api.cpp PROPERTIES COMPILE_DEFINITIONS DETC_VERSION="${PROJECT_VERSION}")

file(GLOB sources CONFIGURE_DEPENDS verify/*.cpp)
add_library(detc_verify STATIC ${sources})
target_link_libraries(detc_verify PUBLIC detc_runtime)
