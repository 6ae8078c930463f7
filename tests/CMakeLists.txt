# One cmocka program for each test_*.c.
find_package(cmocka REQUIRED CONFIG)
file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)

foreach(source IN LISTS tests)
  string(REGEX REPLACE "test_|\\.c$" "" name ${source})
  string(MAKE_C_IDENTIFIER test_${name} program)
  add_executable(${program} ${source})
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/src .)
  target_link_libraries(${program} PRIVATE opgraph_static ${CMOCKA_LIBRARIES} m Threads::Threads)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "SKIPPED" TIMEOUT 600)
  if(name MATCHES "^api/")
    list(APPEND api_tests ${name})
  endif()
endforeach()

target_compile_definitions(test_formats_native_fixtures PRIVATE
                           FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/formats/native/fixtures")

add_library(wrong_plugin MODULE cli/wrong_plugin.c)
target_link_options(wrong_plugin PRIVATE ${plugin_link_options})
target_include_directories(wrong_plugin PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(wrong_plugin PRIVATE m)

# The fuzzers' target has two programs: one that replays files, and one for `make fuzz`.
add_library(fuzz_target OBJECT fuzz/target.c)
target_include_directories(fuzz_target PUBLIC ${PROJECT_SOURCE_DIR}/src .)
target_link_libraries(fuzz_target PUBLIC opgraph_static)
add_executable(replay fuzz/replay.c)
target_link_libraries(replay PRIVATE fuzz_target)
if(OG_SANITIZE MATCHES fuzzer)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_target -fsanitize=fuzzer)
  target_compile_definitions(og_core PRIVATE OG_SEPARATE_ALLOCATIONS)
  foreach(isa IN LISTS isas) # clang takes many minutes to unroll a kernel that is instrumented
    target_compile_options(og_kernels_${isa} PRIVATE -O0)
  endforeach()
endif()

# The API's tests open models that a script writes, with the python3 that is first on ctest's PATH.
add_test(NAME api/write_models COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/api/write_models.py)
set_tests_properties(api/write_models PROPERTIES FIXTURES_SETUP api_models)
set_tests_properties(${api_tests} PROPERTIES FIXTURES_REQUIRED api_models)

# Each example checks its own result.
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME examples/${name} COMMAND example_${name})
endforeach()

# For tests/models/gpu, which links NVIDIA's libraries' names to it.
file(GLOB stand_in_sources CONFIGURE_DEPENDS models/gpu/stand_in/*.c)
add_library(cuda_stand_in MODULE EXCLUDE_FROM_ALL ${stand_in_sources})
target_include_directories(cuda_stand_in PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(cuda_stand_in PRIVATE -Wno-unused-parameter)
target_link_libraries(cuda_stand_in PRIVATE opgraph_static m)
