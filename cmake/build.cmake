# Runs cargo, and lays out bin/, lib/ and include/ in the build folder as they are installed.

find_program(MGPU_CARGO cargo PATHS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" DOC "cargo")
if(NOT MGPU_CARGO)
  message(FATAL_ERROR "cargo is missing: install Rust with rustup, or set MGPU_CARGO")
endif()

set(default "${PROJECT_BINARY_DIR}/cargo")
if(NOT "$ENV{CARGO_TARGET_DIR}" STREQUAL "")
  set(default "$ENV{CARGO_TARGET_DIR}")
endif()
set(MGPU_CARGO_TARGET_DIR "${default}" CACHE PATH "Where cargo builds")
get_filename_component(cargo_folder "${MGPU_CARGO_TARGET_DIR}" ABSOLUTE)

# Settled here, so that a later build from another shell gives the same library.
set(MGPU_SYCL_ROOT "" CACHE STRING "The oneAPI compiler folder, or off for no SYCL back end")
if(MGPU_SYCL_ROOT STREQUAL "")
  if(NOT "$ENV{MGPU_SYCL_ROOT}" STREQUAL "")
    set_property(CACHE MGPU_SYCL_ROOT PROPERTY VALUE "$ENV{MGPU_SYCL_ROOT}")
  elseif(EXISTS "$ENV{CMPLR_ROOT}/include/sycl/sycl.hpp")
    set_property(CACHE MGPU_SYCL_ROOT PROPERTY VALUE "$ENV{CMPLR_ROOT}")
  else()
    message(WARNING "mgpu-oneapi finds no SYCL headers. Source oneAPI's setvars.sh, or set "
                    "MGPU_SYCL_ROOT to a oneAPI compiler folder, or to off.")
  endif()
endif()

set(sources build.rs Cargo.toml Cargo.lock)
if(MGPU_SYCL_ROOT)
  get_filename_component(sycl_root "${MGPU_SYCL_ROOT}" ABSOLUTE)
  if(NOT EXISTS "${sycl_root}/include/sycl/sycl.hpp")
    message(FATAL_ERROR "MGPU_SYCL_ROOT: there is no ${sycl_root}/include/sycl/sycl.hpp")
  endif()
  list(APPEND sources "${sycl_root}/include/sycl/version.hpp")
  message(STATUS "mgpu-oneapi: SYCL from ${sycl_root}")
else()
  set(sycl_root off)
  message(STATUS "mgpu-oneapi: without the SYCL back end")
endif()

# With its inputs listed, cargo does not run again under `sudo make install`.
file(GLOB_RECURSE trees CONFIGURE_DEPENDS src/* crates/* ffi/* kernels/spirv/*)

set(library libmgpu_oneapi.so)
set(soname ${library}.${PROJECT_VERSION_MAJOR})
set(library_file ${library}.${PROJECT_VERSION})
set(level_zero_file libmlir_levelzero_runtime.so)
set(bin "${PROJECT_BINARY_DIR}/bin")
set(lib "${PROJECT_BINARY_DIR}/lib")
file(MAKE_DIRECTORY "${bin}" "${lib}")
file(CREATE_LINK ${library_file} "${lib}/${soname}" SYMBOLIC)
file(CREATE_LINK ${soname} "${lib}/${library}" SYMBOLIC)
file(CREATE_LINK ${soname} "${lib}/libmlir_sycl_runtime.so" SYMBOLIC)
configure_file(ffi/mgpu.h include/mgpu.h COPYONLY)

add_executable(mgpu-oneapi-drop-soname EXCLUDE_FROM_ALL cmake/drop_soname.c)

add_custom_command(
  OUTPUT "${lib}/${library_file}" "${lib}/${level_zero_file}" "${bin}/mgpu"
  # A configured build target would move cargo's output into a subfolder.
  COMMAND "${CMAKE_COMMAND}" -E env --unset=CARGO_BUILD_TARGET "MGPU_SYCL_ROOT=${sycl_root}"
          "${MGPU_CARGO}" build --release --locked --target-dir "${cargo_folder}"
  COMMAND "${CMAKE_COMMAND}" -E copy "${cargo_folder}/release/mgpu" "${bin}/mgpu"
  COMMAND "${CMAKE_COMMAND}" -E copy "${cargo_folder}/release/${library}" "${lib}/${library_file}"
  COMMAND "${CMAKE_COMMAND}" -E copy "${lib}/${library_file}" "${lib}/${level_zero_file}"
  COMMAND mgpu-oneapi-drop-soname "${lib}/${level_zero_file}"
  DEPENDS ${sources} ${trees} mgpu-oneapi-drop-soname
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building mgpu-oneapi with cargo"
  USES_TERMINAL VERBATIM)
add_custom_target(mgpu-oneapi-build ALL DEPENDS "${bin}/mgpu")

# The targets of the installed package, for FetchContent and add_subdirectory.
add_library(mgpu-oneapi::runtime SHARED IMPORTED GLOBAL)
set_target_properties(mgpu-oneapi::runtime PROPERTIES
  IMPORTED_LOCATION "${lib}/${library_file}"
  IMPORTED_SONAME ${soname}
  INTERFACE_INCLUDE_DIRECTORIES "${PROJECT_BINARY_DIR}/include")
add_executable(mgpu-oneapi::mgpu IMPORTED GLOBAL)
set_target_properties(mgpu-oneapi::mgpu PROPERTIES IMPORTED_LOCATION "${bin}/mgpu")
add_dependencies(mgpu-oneapi::runtime mgpu-oneapi-build)
add_dependencies(mgpu-oneapi::mgpu mgpu-oneapi-build)
