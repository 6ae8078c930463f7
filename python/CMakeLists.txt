# The extension module. It keeps to the limited API, so that one build serves every later Python.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
file(GLOB native_sources CONFIGURE_DEPENDS native/*.c)
add_library(python_package MODULE ${native_sources})
target_compile_definitions(python_package PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(python_package PRIVATE opgraph_static Python::Module)
target_link_options(python_package PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(python_package PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY opgraph)

if(TARGET opgraph_gpu) # the package finds it beside its module
  add_dependencies(python_package opgraph_gpu)
endif()

if(SKBUILD)
  if(TARGET opgraph_gpu)
    install(TARGETS opgraph_gpu DESTINATION opgraph)
    install(TARGETS opgraph_gpu DESTINATION ${SKBUILD_DATA_DIR}/lib) # and the command in ../lib
  endif()
  install(TARGETS python_package DESTINATION opgraph)
  install(TARGETS opgraph DESTINATION ${SKBUILD_SCRIPTS_DIR})
  return()
endif()

# For the tests, this folder of the build is a whole package.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} opgraph/*.py)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/opgraph/torch)
file(CREATE_LINK ../../opgraph-gpu.so ${CMAKE_CURRENT_BINARY_DIR}/opgraph/opgraph-gpu.so SYMBOLIC)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/opgraph_build-0.dist-info) # as pyproject.toml has it
file(WRITE ${metadata}/METADATA "Name: opgraph-build\nVersion: 0\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\nopgraph = opgraph.torch:backend\n")

# AddressSanitizer must be in Python from the start, and with it the C++ library, whose exceptions
# it intercepts. Python frees little when it ends, so leaks cannot be told.
set(environment "")
if(OG_SANITIZE MATCHES address)
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
                  OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(environment "LD_PRELOAD=${asan}:libstdc++.so.6 LSAN_OPTIONS=detect_leaks=0")
endif()
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/environment "${environment}")
