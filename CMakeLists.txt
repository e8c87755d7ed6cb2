# Builds mgpu-oneapi with cargo and installs it. docs/install.md has the targets and options.
cmake_minimum_required(VERSION 3.20)

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml)
project(mgpu-oneapi VERSION ${version} LANGUAGES C
  DESCRIPTION "The runtime library behind MLIR's gpu dialect on Intel devices")

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "mgpu-oneapi supports only Linux on x86-64")
endif()

option(MGPU_INSTALL "Add the install rules of mgpu-oneapi" ON)

include(cmake/build.cmake)
if(MGPU_INSTALL)
  include(cmake/install.cmake)
endif()
