#!/usr/bin/env bash
# Tests ./dev test-gpu, with the strict driver in the place of a GPU.
set -euo pipefail

# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/../scripts/setup.sh"
set_up_tests
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mapfile -t strict <"$root/tests/strict-driver/environment"
# Hides real GPUs from every back end, and gives Level Zero the driver that is named.
hidden=(env ONEAPI_DEVICE_SELECTOR=opencl:cpu OCL_ICD_VENDORS="$work" MGPU_CACHE_DIR="$work/cache"
  LD_LIBRARY_PATH="$MGPU_TEST_ZE_LOADER_DIR:$LD_LIBRARY_PATH")
strict+=(ZE_ENABLE_ALT_DRIVERS="$target/debug/libstrict_driver.so")

# expect STATUS TEXT [NAME=VALUE]... -- [ARGUMENT]...
expect() {
  local status=$1 text=$2 variables=() found=0
  shift 2
  while [[ $1 != -- ]]; do variables+=("$1") && shift; done
  shift
  "${hidden[@]}" "${variables[@]}" "$root/dev" test-gpu --output "$work/report" "$@" \
    >"$work/output" 2>&1 || found=$?
  [[ $found == "$status" ]] && grep -qE "$text" "$work/output" && return
  cat "$work/output" >&2
  die "test-gpu $*: wanted status $status and '$text', and got status $found"
}

# holds FILE TEXT
holds() { grep -qE "$2" "$work/report/$1" || die "$1 lacks '$2': $(cat "$work/report/$1")"; }

expect 1 'no GPU was found' ZE_ENABLE_ALT_DRIVERS=/nowhere --
[[ ! -e $work/report ]] || die "a report was written with no GPU"

expect 0 ' [1-9][0-9]* passed, 0 failed' "${strict[@]}" -- abi=memory::fills lit=printf
holds summary.md 'Strict test GPU'
holds summary.md '\| level_zero:1 \| Level Zero [0-9.]+ \| abi \| 1 \| 0 \| 0 \|'
holds junit.xml '<testcase classname="level_zero:0.lit"'

expect 1 ' 0 passed, [1-9][0-9]* failed' "${strict[@]}" STRICT_DEVICES=1 \
  STRICT_FAIL=zeModuleCreate:1:device-lost -- lit=printf abi=no_such_case
holds junit.xml 'the device was lost'
holds summary.md 'Failures of abi on level_zero:0'
