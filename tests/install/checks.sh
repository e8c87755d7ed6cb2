# shellcheck shell=bash disable=SC2154 # the folders come from run.sh
# Every check_ function runs in $work, on what run.sh installed there.

prefix=$work/prefix
program=$work/tests/program.mlir

# runs COMMAND...: the command runs program.mlir to its end. stderr.txt gets what it said.
runs() {
  if ! timeout 120 "$@" >stdout.txt 2>stderr.txt; then
    cat stdout.txt stderr.txt
    return 1
  fi
  FileCheck "$program" <stdout.txt
}

# The same on each back end that has the CPU device, with nothing on stderr.
runs_cleanly() {
  local device
  for device in sycl:cpu opencl:cpu; do
    MGPU_DEVICE=$device runs "$@"
    diff /dev/null stderr.txt
  done
}

# has FILE TEXT...
has() {
  local file=$1 text
  shift
  for text in "$@"; do
    grep --quiet --fixed-strings -- "$text" "$file" && continue
    printf '%s lacks "%s":\n%s\n' "$file" "$text" "$(cat "$file")"
    return 1
  done
}

# tries_first BACK_END COMMAND...: with no driver, the error lists the back ends in their order.
tries_first() {
  local expected=$1 status=0
  shift
  env {OCL_ICD_FILENAMES,OCL_ICD_VENDORS,ZE_ENABLE_ALT_DRIVERS}="$work/nowhere" "$@" \
    2>stderr.txt || status=$?
  cat stderr.txt
  test "$status" = 1
  test "$(grep --max-count=1 --only-matching -E '^  (sycl|level_zero|opencl):' stderr.txt)" = \
    "  $expected:"
}

exports() { nm --dynamic --defined-only --format=just-symbols "$1"; }

compile_ahead_of_time() {
  "$prefix/bin/mgpu" lower "$program" >lowered.mlir
  mlir-translate --mlir-to-llvmir lowered.mlir -o program.ll
  "clang-$mlir_version" -O2 -fPIC -Wno-override-module -c program.ll -o program.o
  cc -shared program.o -o program.so
}

check_the_builds_gave_no_warning() {
  test "$(grep --ignore-case -E '(^|: |cmake )warning' install_with_{cmake,fetch_content}.log |
    grep --invert-match 'spurious network error')" = ""
  has install_with_fetch_content.log 'without the SYCL back end' 'Compiling mgpu-oneapi'
}

check_the_prefix_names_no_folder_of_its_build() {
  # Text files only: a panic message may name a source file, which is harmless.
  test "$(grep --recursive --files-with-matches -I -F -e "$work" -e "$builds" "$prefix")" = ""
  test "$(find "$prefix" -lname '/*' -o -xtype l)" = ""
  readelf --dynamic "$prefix"/lib/*.so "$prefix/bin/mgpu" >dynamic.txt
  test "$(grep -E 'RPATH|RUNPATH' dynamic.txt)" = ""
  has dynamic.txt 'soname: [libmgpu_oneapi.so.0]'
}

check_only_the_libraries_export_the_abi() {
  local file
  exports "$prefix/lib/libmgpu_oneapi.so" >exports.txt
  has exports.txt mgpuLaunchKernel
  test "$(grep --invert-match '^mgpu' exports.txt)" = ""
  for file in "$prefix"/lib/libmlir_{sycl,levelzero}_runtime.so fetched/lib/libmgpu_oneapi.so; do
    exports "$file" | diff exports.txt -
  done
  for file in {prefix,cargo-path,cargo-git}/bin/mgpu; do
    exports "$file" >tool-exports.txt
    test "$(grep mgpu tool-exports.txt)" = ""
  done
}

check_the_tool_of_a_moved_prefix() {
  runs_cleanly "$prefix/bin/mgpu" run "$program"
  "$prefix/bin/mgpu" run --print-commands "$program" >commands.sh
  has commands.sh "$prefix/lib/libmgpu_oneapi.so"
}

check_the_tarball() {
  diff <(cd "$prefix" && find . -printf '%p %y %l\n' | sort) \
    <(cd "unpacked here" && find . -printf '%p %y %l\n' | sort)
  runs_cleanly "unpacked here/bin/mgpu" run "$program"
}

check_the_tool_from_cargo() {
  local tool
  has install_with_cargo_from_git.log 'Compiling mgpu-oneapi'
  for tool in cargo-{path,git}/bin/mgpu; do
    MGPU_CACHE_DIR=off runs_cleanly "$tool" run "$program"
    "$tool" devices --test
    "$tool" run --print-commands "$program" >commands.sh
    runs bash -o pipefail commands.sh
  done
}

check_the_tool_from_cargo_repairs_its_unpacked_library() {
  local file
  export MGPU_CACHE_DIR=$work/damaged-cache
  cargo-git/bin/mgpu run --print-commands "$program"
  file=$(echo "$MGPU_CACHE_DIR"/library-*/libmgpu_oneapi.so)
  truncate --no-create --size=1000 "$file"
  cargo-git/bin/mgpu run --print-commands "$program" >commands.sh
  has commands.sh "$file"
  runs bash -o pipefail commands.sh
}

check_find_package() {
  local from
  for from in "$prefix" "$work/unpacked here"; do
    rm -rf found
    cmake -S tests/consumer -B found "-DCMAKE_PREFIX_PATH=$from" "-DCLANG=clang-$mlir_version"
    cmake --build found
    found/host
    runs_cleanly found/program
  done
}

check_fetch_content() {
  fetched/bin/host
  runs fetched/bin/program
}

check_pkg_config() {
  local flags
  export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
  test "mgpu $(pkg-config --modversion mgpu-oneapi)" = "$("$prefix/bin/mgpu" --version)"
  read -ra flags < <(pkg-config --cflags --libs mgpu-oneapi)
  flags+=("-Wl,-rpath,$(pkg-config --variable=libdir mgpu-oneapi)")
  cc tests/consumer/host.c "${flags[@]}" -o host
  ./host
  cc program.o "${flags[@]}" -o linked
  runs_cleanly ./linked
}

check_linking_by_an_upstream_name() {
  local name
  for name in sycl levelzero; do
    cc program.o "-L$prefix/lib" "-Wl,-rpath,$prefix/lib" "-lmlir_${name}_runtime" -o linked
    runs_cleanly ./linked
    tries_first "${name/levelzero/level_zero}" ./linked
  done
}

check_lit_with_the_upstream_names() {
  "$deps/test-tools/bin/lit" --verbose --param "prefix=$prefix" tests/lit
}

check_mlir_runner_through_a_link_in_another_folder() {
  local name
  mkdir -p llvm-build
  for name in sycl levelzero; do
    ln -sf "$prefix/lib/libmlir_${name}_runtime.so" llvm-build
    local command=(mlir-runner lowered.mlir --entry-point-result=i32
      "--shared-libs=llvm-build/libmlir_${name}_runtime.so")
    runs "${command[@]}"
    tries_first "${name/levelzero/level_zero}" "${command[@]}"
  done
}

check_python_with_ctypes() {
  local name
  for name in sycl levelzero; do
    local command=(python3 tests/host.py "$prefix/lib/libmlir_${name}_runtime.so" ./program.so)
    runs_cleanly "${command[@]}"
    tries_first "${name/levelzero/level_zero}" "${command[@]}"
  done
}

# lacks_sycl MGPU TEXT...: programs run on another back end, and the listing has each TEXT.
lacks_sycl() {
  local tool=$1
  shift
  runs "$tool" run "$program"
  "$tool" devices >devices.txt
  has devices.txt 'sycl: no device' 'opencl:0' "$@"
}

check_a_build_without_sycl() {
  local strict
  lacks_sycl fetched/bin/mgpu 'built without SYCL'
  test -f "$target/debug/libstrict_driver.so"
  mapfile -t strict <"$root/tests/strict-driver/environment"
  env "${strict[@]}" "LD_LIBRARY_PATH=$MGPU_TEST_ZE_LOADER_DIR:$LD_LIBRARY_PATH" \
    "ZE_ENABLE_ALT_DRIVERS=$target/debug/libstrict_driver.so" MGPU_DEVICE=level_zero \
    fetched/bin/host
}

# The library judges another SYCL runtime by its name and never calls it, so an empty one will do.
other_sycl() {
  mkdir -p other-sycl
  cc -shared -Wl,-soname,libsycl.so.7 -x c /dev/null -o other-sycl/libsycl.so.7
}

check_beside_another_sycl_version() {
  local folders folder file
  other_sycl
  # Everything on the library path but the runtime that the library was built against.
  IFS=: read -ra folders <<<"$LD_LIBRARY_PATH"
  for folder in "${folders[@]}"; do
    for file in "$folder"/*.so*; do
      [[ ! -e $file || ${file##*/} == libsycl.so* || -e other-sycl/${file##*/} ]] ||
        ln -s "$file" other-sycl
    done
  done
  LD_LIBRARY_PATH=$work/other-sycl lacks_sycl "$prefix/bin/mgpu" \
    'built against libsycl.so.' "has only another major version: $work/other-sycl/libsycl.so.7"
}

check_in_a_process_with_another_sycl_version() {
  other_sycl
  LD_PRELOAD=$work/other-sycl/libsycl.so.7 lacks_sycl "$prefix/bin/mgpu" \
    'built against libsycl.so.' "has loaded another major version: $work/other-sycl/libsycl.so.7"
}
