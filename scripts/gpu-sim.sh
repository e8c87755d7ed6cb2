# shellcheck shell=bash disable=SC2154 # $deps, $root and $target come from setup.sh
# Tests on Intel's real GPU driver in its simulation mode. See docs/contributing/gpu-simulation.md.

simulated_products=(pvc dg2 bmg lnl)

# build_kernels PRODUCT: Intel's GPU compiler must accept every module of ours.
build_kernels() {
  local module log
  for module in "$root"/kernels/spirv/*.spv; do
    # Arc A has no f64.
    [[ $1 == dg2 && $module == *_f64.spv ]] && continue
    log=$("$root/scripts/simulate.sh" "$1" ocloc compile -spirv_input -file "$module" \
      -device "$1" -out_dir "$target/gpu-kernels" 2>&1) || die "$module does not build for $1: $log"
  done
}

run_simulator_tests() (
  local product back_end
  cd "$root" || exit
  set_up_tests
  install_test_tools
  need valgrind valgrind
  # Only sid has the driver, and it keeps no older version to pin.
  unpack_debian "$deps/gpu-sim" sid libze-intel-gpu1 libze1 libze-dev libigc2 intel-ocloc \
    intel-opencl-icd
  build_for_tests
  export MGPU_TEST_SIMULATOR_DIR=$deps/gpu-sim
  export PATH=$target/debug:$PATH MGPU_LIBRARY=$target/debug/libmgpu_oneapi.so

  for product in "${simulated_products[@]}"; do
    say "kernels/spirv with Intel's compiler, for $product"
    build_kernels "$product"
    for back_end in level_zero sycl opencl; do
      say "spirv-tests on a simulated $product, through $back_end"
      # No copy ever arrives, so malloc hands out zeros: a program may use its results as indices.
      GLIBC_TUNABLES=glibc.malloc.perturb=255:glibc.malloc.tcache_count=0 \
        MGPU_DEVICE=$back_end:gpu "$deps/test-tools/bin/lit" --succinct --no-progress-bar --verbose \
        --param "wrapper=$(printf '%q ' "$root/scripts/simulate.sh" "$product")" \
        --param results=off spirv-tests
    done
  done
  say "native binaries, several devices, large blocks, and the drivers' own logs"
  cargo test --workspace --locked --test simulator

  build_release
  cargo bench --locked --bench runtime -- simulator
)
