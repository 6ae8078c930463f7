# Someone else's project, which uses an installed opgraph or, given OPGRAPH_SOURCE, includes it.
cmake_minimum_required(VERSION 3.18)
project(consumer LANGUAGES C)

if(OPGRAPH_SOURCE)
  add_subdirectory(${OPGRAPH_SOURCE} opgraph)
else()
  find_package(opgraph 0.1 REQUIRED)
endif()

foreach(library opgraph static)
  add_executable(with_${library} ${PROGRAM})
  target_link_libraries(with_${library} PRIVATE opgraph::${library})
endforeach()
