# The program that measures the machine's limits, with its loops compiled per instruction set.
add_executable(limits limits/main.c)
target_link_libraries(limits PRIVATE Threads::Threads)
set_target_properties(limits PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
foreach(isa IN LISTS isas)
  add_library(limits_${isa} OBJECT limits/loops.c)
  target_compile_definitions(limits_${isa} PRIVATE LOOPS_NAME=loops_${isa})
  target_compile_options(limits_${isa} PRIVATE ${${isa}_flags} -ffp-contract=fast)
  target_link_libraries(limits PRIVATE limits_${isa})
endforeach()

# The program that measures how large graphs scale.
add_executable(graphs graphs.c)
target_link_libraries(graphs PRIVATE opgraph_static)
set_target_properties(graphs PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
