# What other projects get: the targets' public names, and what `cmake --install` installs.
string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} is_top_level)
option(OG_INSTALL "Install the libraries, the headers and the command" ${is_top_level})

set_target_properties(opgraph_shared PROPERTIES EXPORT_NAME opgraph)
set_target_properties(opgraph_static PROPERTIES EXPORT_NAME static)
add_library(opgraph::opgraph ALIAS opgraph_shared)
add_library(opgraph::static ALIAS opgraph_static)

if(SKBUILD OR NOT OG_INSTALL) # python/ says what a wheel holds
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
install(TARGETS opgraph)
install(TARGETS opgraph_shared opgraph_static EXPORT opgraph
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(OG_GPU) # the library looks beside itself, and the command in ../lib
  install(TARGETS opgraph_gpu DESTINATION ${CMAKE_INSTALL_LIBDIR})
  if(NOT CMAKE_INSTALL_LIBDIR STREQUAL lib)
    install(TARGETS opgraph_gpu DESTINATION lib)
  endif()
endif()
install(DIRECTORY include/opgraph TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/opgraph)
write_basic_package_version_file(opgraph-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT opgraph NAMESPACE opgraph:: FILE opgraph-targets.cmake DESTINATION ${package_folder})
install(FILES cmake/opgraph-config.cmake ${PROJECT_BINARY_DIR}/opgraph-config-version.cmake
        DESTINATION ${package_folder})

# Paths go from the file's own folder, since `cmake --install --prefix` may yet change the prefix.
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(OG_JSON AND NOT json_c_objects)
  set(pc_json_c " -ljson-c")
endif()
configure_file(cmake/opgraph.pc.in opgraph.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/opgraph.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(data ${CMAKE_INSTALL_DATADIR})
install(FILES cli/completions/opgraph.bash DESTINATION ${data}/bash-completion/completions RENAME opgraph)
install(FILES cli/completions/opgraph.zsh DESTINATION ${data}/zsh/site-functions RENAME _opgraph)

if(NOT CMAKE_CROSSCOMPILING)
  install(CODE "set(opgraph [[$<TARGET_FILE:opgraph>]])")
  install(SCRIPT cmake/man_page.cmake)
  install(FILES $<TARGET_FILE:opgraph>.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
