# find_package(opgraph) gives opgraph::opgraph, the shared library, and opgraph::static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/opgraph-targets.cmake)
