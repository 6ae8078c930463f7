# The plugin for CUDA and OpenCL. It loads the vendors' libraries as it runs, so it needs none of
# their files to build. It has its own copy of a few parts of src/base, and shares no state
# with the library through them.
if(NOT OG_GPU)
  return()
endif()

file(GLOB_RECURSE gpu_sources CONFIGURE_DEPENDS src/engines/gpu/*.c)
set(borrowed error file key number strides)
list(TRANSFORM borrowed REPLACE ".+" "src/base/\\0.c")
add_library(og_gpu_base OBJECT ${borrowed})
target_include_directories(og_gpu_base PRIVATE include src)
target_compile_options(og_gpu_base PRIVATE -ffunction-sections)
# clang-tidy checks a file once for each entry, and from the second on it misreads va_start.
set_target_properties(og_gpu_base PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
list(APPEND gpu_sources $<TARGET_OBJECTS:og_gpu_base>)

# Each template becomes the string og_<name>_text.
file(GLOB templates CONFIGURE_DEPENDS src/engines/gpu/kernels/*.cl)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${templates})
set(texts "")
foreach(template IN LISTS templates)
  get_filename_component(name ${template} NAME_WE)
  file(READ ${template} bytes HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
  string(APPEND texts "const char og_${name}_text[] = {${bytes}0};\n")
endforeach()
file(CONFIGURE OUTPUT gpu_templates.c CONTENT "${texts}")

add_library(opgraph_gpu MODULE ${gpu_sources} ${PROJECT_BINARY_DIR}/gpu_templates.c)
set_target_properties(opgraph_gpu PROPERTIES PREFIX "" OUTPUT_NAME opgraph-gpu)
target_include_directories(opgraph_gpu PRIVATE include src)
target_compile_options(opgraph_gpu PRIVATE -ffunction-sections)
target_link_options(opgraph_gpu PRIVATE LINKER:--gc-sections
                    LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/engines/gpu/exports.map)
target_link_libraries(opgraph_gpu PRIVATE m Threads::Threads ${CMAKE_DL_LIBS} ${plugin_link_options})
add_dependencies(opgraph opgraph_gpu)
