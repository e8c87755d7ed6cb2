# A project that uses mgpu-oneapi: fetched if REPOSITORY is set, and else installed.
cmake_minimum_required(VERSION 3.20)
project(consumer C)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(mgpu-oneapi GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
  FetchContent_MakeAvailable(mgpu-oneapi)
else()
  find_package(mgpu-oneapi 0.1 REQUIRED)
endif()

set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")

add_executable(host host.c)
target_link_libraries(host PRIVATE mgpu-oneapi::runtime)

add_custom_command(OUTPUT program.o
  COMMAND mgpu-oneapi::mgpu lower "${PROJECT_SOURCE_DIR}/../program.mlir" > lowered.mlir
  COMMAND mlir-translate --mlir-to-llvmir lowered.mlir -o program.ll
  COMMAND "${CLANG}" -O2 -fPIC -Wno-override-module -c program.ll -o program.o
  DEPENDS ../program.mlir mgpu-oneapi::mgpu)
add_executable(program program.o)
set_target_properties(program PROPERTIES LINKER_LANGUAGE C)
target_link_libraries(program PRIVATE mgpu-oneapi::runtime)

install(TARGETS host program)
