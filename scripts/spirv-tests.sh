# shellcheck shell=bash disable=SC2154 # $deps, $root and $target come from setup.sh
# Runs spirv-tests/ on every target, with the current MLIR and with the oldest supported one.

oldest_mlir=19

# Debian's libmlir packages conflict with each other, so the old one is only unpacked.
set_up_oldest_mlir() {
  local folder=$deps/mlir-$oldest_mlir staging package
  oldest_mlir_opt=$folder/usr/lib/llvm-$oldest_mlir/bin/mlir-opt
  compgen -G "/usr/lib/*/libLLVM.so.$oldest_mlir*" >/dev/null || apt_install "libllvm$oldest_mlir"
  [[ -x $oldest_mlir_opt ]] && return
  say "unpacking MLIR $oldest_mlir into $folder"
  mkdir -p "$deps"
  staging=$(mktemp -d "$folder.XXXXXX")
  local download=(apt-get download -qq -o "APT::Sandbox::User=$(id -un)"
    "mlir-$oldest_mlir-tools" "libmlir-$oldest_mlir")
  (cd "$staging" && { "${download[@]}" || { as_root apt-get update -qq && "${download[@]}"; }; } >&2) ||
    die "apt could not fetch MLIR $oldest_mlir"
  for package in "$staging"/*.deb; do dpkg-deb -x "$package" "$staging/ready"; done
  mv --no-target-directory "$staging/ready" "$folder" || [[ -d $folder ]]
  rm -rf "$staging"
}

# lit_on LABEL [NAME=VALUE]...: the suite on both MLIR versions, in that environment.
lit_on() {
  local label=$1
  shift
  local lit=(env "$@" "$deps/test-tools/bin/lit" --succinct --no-progress-bar --verbose)
  say "spirv-tests on $label"
  "${lit[@]}" --show-unsupported "$root/spirv-tests"
  say "spirv-tests on $label, with MLIR $oldest_mlir (which has only the spirv route)"
  "${lit[@]}" --param "mlir-opt=$oldest_mlir_opt" "$root/spirv-tests"
}

# Needs the workspace's dev build. A target that is missing fails, since lit finds no device.
run_spirv_tests() (
  local back_end strict
  set_up_oldest_mlir
  export PATH=$target/debug:$PATH MGPU_LIBRARY=$target/debug/libmgpu_oneapi.so

  lit_on sycl:cpu MGPU_DEVICE=sycl:cpu
  lit_on opencl:cpu MGPU_DEVICE=opencl:cpu
  mapfile -t strict <"$root/tests/strict-driver/environment"
  lit_on "the strict Level Zero driver" "${strict[@]}" MGPU_DEVICE=level_zero \
    "LD_LIBRARY_PATH=$MGPU_TEST_ZE_LOADER_DIR:$LD_LIBRARY_PATH" \
    "ZE_ENABLE_ALT_DRIVERS=$target/debug/libstrict_driver.so"
  for back_end in sycl level_zero opencl; do
    if mgpu devices --device "$back_end:gpu" >/dev/null 2>&1; then
      lit_on "$back_end:gpu" "MGPU_DEVICE=$back_end:gpu"
    fi
  done
)
