cmake_minimum_required(VERSION 3.18)
file(STRINGS include/opgraph/status.h version_line REGEX "define OG_VERSION")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(opgraph VERSION ${version} LANGUAGES C)

option(OG_BUILD_TESTS "Build the C tests, which need cmocka" OFF)
option(OG_JSON "Read and write JSON, if json-c is found" ON)
option(OG_GPU "Build the plugin for CUDA and OpenCL, which needs neither to build" ON)
option(OG_PYTHON "Build the Python package, as the tests do" OFF)
option(OG_WERROR "Treat warnings as errors" OFF)
option(OG_COVERAGE "Count the lines that run, for gcov" OFF)
set(OG_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(Threads REQUIRED)

# Without contraction, a product is fused into a sum only where a kernel says so.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wvla
                    -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
                    $<$<BOOL:${OG_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
if(OG_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=${OG_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${OG_SANITIZE})
endif()
if(OG_COVERAGE)
  add_compile_options(-O1 --coverage -fprofile-update=atomic)
  add_link_options(--coverage)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
file(GLOB kernel_sources CONFIGURE_DEPENDS src/engines/cpu/kernels/*.c)
list(FILTER sources EXCLUDE REGEX "src/engines/(cpu/kernels|gpu)/")

find_path(JSON_C_INCLUDE_DIR json-c/json.h)
find_library(JSON_C_FOR_opgraph_static NAMES libjson-c.a json-c)
find_library(JSON_C_FOR_opgraph_shared json-c)
if(OG_JSON AND NOT (JSON_C_INCLUDE_DIR AND JSON_C_FOR_opgraph_shared))
  message(WARNING "json-c is missing, so JSON is left out. On Debian, install libjson-c-dev.")
  set(OG_JSON OFF)
endif()
if(NOT OG_JSON)
  list(FILTER sources EXCLUDE REGEX "src/formats/(native/json|onednn|hipdnn)/")
endif()

add_library(og_core OBJECT ${sources})
target_include_directories(og_core PRIVATE include src)
if(OG_JSON)
  target_include_directories(og_core SYSTEM PRIVATE ${JSON_C_INCLUDE_DIR})
  set_property(SOURCE src/formats/native/native.c src/formats/vendor/vendor.c
               APPEND PROPERTY COMPILE_DEFINITIONS OG_HAS_JSON)
endif()
set(objects $<TARGET_OBJECTS:og_core>)

# The kernels are compiled once per instruction set, and chosen at run time.
set(isas portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND isas neon)
endif()
set(avx2_flags -mavx2 -mfma -mf16c)
set(avx512_flags -mavx512f -mavx512vl -mavx512bw -mavx512dq -mfma)
foreach(isa IN LISTS isas)
  add_library(og_kernels_${isa} OBJECT ${kernel_sources})
  target_include_directories(og_kernels_${isa} PRIVATE include src)
  target_compile_definitions(og_kernels_${isa} PRIVATE OG_ISA=${isa}
                             OG_VECTOR_HEADER="engines/cpu/vector/${isa}.h")
  target_compile_options(og_kernels_${isa} PRIVATE ${${isa}_flags})
  list(APPEND objects $<TARGET_OBJECTS:og_kernels_${isa}>)
endforeach()

# The static library takes in the members of json-c's archive, so that it needs only libc to link.
if(OG_JSON AND JSON_C_FOR_opgraph_static MATCHES "\\.a$")
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/json-c)
  execute_process(COMMAND ${CMAKE_AR} xo ${JSON_C_FOR_opgraph_static}
                  WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/json-c)
  file(GLOB json_c_objects ${PROJECT_BINARY_DIR}/json-c/*.o)
endif()

add_library(opgraph_static STATIC ${objects} ${json_c_objects})
add_library(opgraph_shared SHARED ${objects})
set_target_properties(opgraph_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
foreach(library opgraph_static opgraph_shared)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME opgraph)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE m Threads::Threads ${CMAKE_DL_LIBS})
  if(OG_JSON AND NOT (library STREQUAL opgraph_static AND json_c_objects))
    target_link_libraries(${library} PRIVATE ${JSON_C_FOR_${library}})
  endif()
endforeach()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(opgraph ${cli_sources})
target_link_libraries(opgraph PRIVATE opgraph_static m)

# The tests start the command tens of thousands of times, and these halve that under the sanitizers.
# Its plugins must then take the sanitizers from it.
if(OG_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(plugin_link_options -static-libasan -static-libubsan)
  target_link_options(opgraph PRIVATE ${plugin_link_options} -no-pie -rdynamic)
endif()

include(cmake/gpu.cmake)
include(cmake/package.cmake)
if(NOT is_top_level) # a project that includes this one needs no examples, benchmarks or tests
  return()
endif()

add_executable(digits examples/digits/digits.c)
target_link_libraries(digits PRIVATE opgraph_static)

file(GLOB examples CONFIGURE_DEPENDS examples/*.c)
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE opgraph_shared m)
endforeach()

add_library(example_plugin MODULE examples/plugin/table.c)
target_include_directories(example_plugin PRIVATE include)
target_link_libraries(example_plugin PRIVATE m ${plugin_link_options})

add_executable(op_reference scripts/op_reference.c)
target_link_libraries(op_reference PRIVATE opgraph_static)

add_subdirectory(bench)

if(OG_PYTHON OR OG_BUILD_TESTS OR SKBUILD)
  add_subdirectory(python)
endif()

if(OG_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
