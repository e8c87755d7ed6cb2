# shellcheck shell=bash disable=SC2154 # $deps, $root and $target come from setup.sh
# Tests on real GPUs. See docs/testing-on-a-gpu.md.

run_gpu_tests() (
  set_up_tests
  install_test_tools
  build_for_tests
  export PATH=$target/debug:$PATH:$deps/test-tools/bin
  unset MGPU_LIBRARY MGPU_DEVICE
  # oneMKL is large, and of no use without a GPU.
  if [[ $* == *bench-sparse* || $* != *@(abi|sparse|lit|bench|xe)* ]] &&
    mgpu devices --device gpu >/dev/null 2>&1; then
    set_up_mkl
  fi
  python3 "$root/scripts/gpu_report.py" --output "$target/gpu-report" "$@"
)
