# Installs what build.cmake laid out. Each file finds the others by a relative path.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/mgpu-oneapi")
configure_package_config_file(cmake/mgpu-oneapi-config.cmake.in mgpu-oneapi-config.cmake
  INSTALL_DESTINATION "${package_folder}"
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(mgpu-oneapi-config-version.cmake COMPATIBILITY SameMajorVersion)

file(RELATIVE_PATH pkgconfig_to_include
  "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/mgpu-oneapi.pc.in mgpu-oneapi.pc @ONLY)

install(PROGRAMS "${bin}/mgpu" TYPE BIN)
install(PROGRAMS "${lib}/${library_file}" "${lib}/${level_zero_file}" TYPE LIB)
install(FILES "${lib}/${soname}" "${lib}/${library}" "${lib}/libmlir_sycl_runtime.so" TYPE LIB)
install(FILES ffi/mgpu.h TYPE INCLUDE)
install(FILES "${PROJECT_BINARY_DIR}/mgpu-oneapi.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
install(FILES "${PROJECT_BINARY_DIR}/mgpu-oneapi-config.cmake"
              "${PROJECT_BINARY_DIR}/mgpu-oneapi-config-version.cmake"
        DESTINATION "${package_folder}")
# CMAKE_INSTALL_DOCDIR is named after the outermost project.
install(FILES LICENSE DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/mgpu-oneapi")
install(DIRECTORY docs examples DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/mgpu-oneapi")
