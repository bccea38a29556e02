# What `cmake --install` gives a C program: both libraries, the headers, a CMake package and a pkg-config file.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Nothing public is ever taken away, so the library's number stays.
set_target_properties(frit PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
install(TARGETS frit frit_core EXPORT frit INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS frit_archive)
install(DIRECTORY include/frit TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/frit)
install(EXPORT frit NAMESPACE frit:: FILE frit-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(frit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/frit-config.cmake ${PROJECT_BINARY_DIR}/frit-config-version.cmake DESTINATION ${package_folder})

# Its paths are relative to the file, so that `--prefix` may be given at the install.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/frit.pc.in frit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/frit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
