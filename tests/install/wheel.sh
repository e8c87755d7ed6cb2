# shellcheck shell=bash disable=SC2154 # the folders come from run.sh
# Checks on the wheel, in a virtual environment that has its extra [cpu].

# bare [NAME=VALUE...] COMMAND...: with no variable that leads to a driver or a library.
bare() {
  env --ignore-environment "HOME=$work/home" PYTHONDONTWRITEBYTECODE=1 \
    "PATH=$work/venv/bin:$(dirname "$(command -v mlir-opt)"):/usr/bin:/bin" "$@"
}

check_the_wheel_finds_its_drivers() {
  local device library
  bare mgpu devices --test >devices.txt
  has devices.txt sycl:0 opencl:0
  library=$(bare python -c 'import mgpu_oneapi; print(mgpu_oneapi.library_path())')
  mkdir -p linked-wheel
  ln -sf "$library" linked-wheel/libmlir_sycl_runtime.so
  for device in sycl:cpu opencl:cpu; do
    for library in "$library" linked-wheel/libmlir_sycl_runtime.so; do
      runs env --ignore-environment "MGPU_DEVICE=$device" "$(command -v mlir-runner)" lowered.mlir \
        --entry-point-result=i32 "--shared-libs=$library"
    done
  done
}

check_the_wheel_leaves_a_choice_of_driver_alone() {
  if bare "OCL_ICD_FILENAMES=$work/nowhere" "OCL_ICD_VENDORS=$work/nowhere" mgpu devices \
    --device cpu >devices.txt; then return 1; fi
  has devices.txt "$work/nowhere"
}

check_the_python_package_and_the_manual() {
  bare pytest -p no:cacheprovider -rs "$root/python/tests"
}

# The CPU device reaches any memory, so only this shows that arrays are registered.
check_the_python_package_on_the_strict_driver() {
  local strict
  mapfile -t strict <"$root/tests/strict-driver/environment"
  bare "${strict[@]}" "LD_LIBRARY_PATH=$MGPU_TEST_ZE_LOADER_DIR:$work/venv/lib" \
    "OCL_ICD_FILENAMES=$work/venv/lib/libintelocl.so" MGPU_DEVICE=level_zero \
    "ZE_ENABLE_ALT_DRIVERS=$target/debug/libstrict_driver.so" \
    pytest -p no:cacheprovider "$root/python/tests/test_calls.py"
}
