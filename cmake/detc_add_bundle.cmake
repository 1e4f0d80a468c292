include_guard(GLOBAL)
if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()

# detc_add_bundle(NAME GRAPH file [TARGETS target...] [DIMS name=low..high name=n,...]
#                 [VARIANTS name=n,...]
#                 [FIX input=value...] [KEEP_INPUTS name...] [SHAPES input=size,...]
#                 [RANGES input=low,high...] [ALIASES output=input...] [OUTPUTS name...]
#                 [BOUNDS value=n...] [OPTIONS flag...] [EXCLUDE_FROM_ALL])
#
# Adds the target NAME, which compiles a JSON graph or an ONNX model whenever it, a file of its
# weights, the flags or the compiler has changed. NAME_BUNDLE is set to the bundle's folder, which
# is NAME.bundle in the current binary folder. GRAPH and the files of FIX are relative to the
# current source folder.
function(detc_add_bundle name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG EXCLUDE_FROM_ALL GRAPH
    "TARGETS;DIMS;VARIANTS;FIX;KEEP_INPUTS;SHAPES;RANGES;ALIASES;OUTPUTS;BOUNDS;OPTIONS")
  if(DEFINED ARG_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "detc_add_bundle(${name}): unexpected arguments: ${ARG_UNPARSED_ARGUMENTS}")
  elseif(NOT DEFINED ARG_GRAPH)
    message(FATAL_ERROR "detc_add_bundle(${name}) needs a GRAPH")
  elseif(NOT TARGET detc::detc)
    message(FATAL_ERROR "detc_add_bundle(${name}) needs the detc command: "
                        "put it on the PATH, or set DETC_EXECUTABLE")
  endif()
  cmake_path(ABSOLUTE_PATH ARG_GRAPH)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/${name}.bundle)
  set(manifest ${bundle}/manifest.json)
  list(TRANSFORM ARG_TARGETS PREPEND --target=)
  list(TRANSFORM ARG_DIMS PREPEND --dim=)
  list(TRANSFORM ARG_VARIANTS PREPEND --variant=)
  list(TRANSFORM ARG_KEEP_INPUTS PREPEND --keep-input=)
  list(TRANSFORM ARG_SHAPES PREPEND --shape=)
  list(TRANSFORM ARG_RANGES PREPEND --range=)
  list(TRANSFORM ARG_ALIASES PREPEND --alias=)
  list(TRANSFORM ARG_OUTPUTS PREPEND --output=)
  list(TRANSFORM ARG_BOUNDS PREPEND --bound=)
  set(fixes "")
  set(fixed_files "")
  foreach(fix IN LISTS ARG_FIX)
    if(fix MATCHES "^([^=]+)=(.+\\.(npy|safetensors))$")
      cmake_path(ABSOLUTE_PATH CMAKE_MATCH_2 OUTPUT_VARIABLE file)
      set(fix "${CMAKE_MATCH_1}=${file}")
      list(APPEND fixed_files "${file}")
    endif()
    list(APPEND fixes "--fix=${fix}")
  endforeach()

  # Make deletes the manifest when the flags change, and detc replaces no folder that lacks one.
  add_custom_command(OUTPUT ${manifest}
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${bundle}
    COMMAND detc::detc compile ${ARG_GRAPH} -o ${bundle} --depfile ${bundle}.d
            ${ARG_TARGETS} ${ARG_DIMS} ${ARG_VARIANTS} ${fixes} ${ARG_KEEP_INPUTS} ${ARG_SHAPES}
            ${ARG_RANGES} ${ARG_ALIASES} ${ARG_OUTPUTS} ${ARG_BOUNDS} ${ARG_OPTIONS}
    DEPENDS detc::detc ${ARG_GRAPH} ${fixed_files}
    DEPFILE ${bundle}.d
    COMMENT "Compiling the bundle ${name}"
    VERBATIM)
  if(ARG_EXCLUDE_FROM_ALL)
    add_custom_target(${name} DEPENDS ${manifest})
  else()
    add_custom_target(${name} ALL DEPENDS ${manifest})
  endif()
  set_target_properties(${name} PROPERTIES ADDITIONAL_CLEAN_FILES ${bundle})
  set(${name}_BUNDLE ${bundle} PARENT_SCOPE)
endfunction()

# Defines detc::detc as an installed command, if there is one in these folders or on the PATH.
function(detc_import_command)
  if(TARGET detc::detc)
    return()
  endif()
  find_program(DETC_EXECUTABLE detc HINTS ${ARGN} DOC "The detc command")
  if(DETC_EXECUTABLE)
    add_executable(detc::detc IMPORTED GLOBAL)
    set_target_properties(detc::detc PROPERTIES IMPORTED_LOCATION ${DETC_EXECUTABLE})
  endif()
endfunction()
