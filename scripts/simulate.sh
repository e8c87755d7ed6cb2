#!/usr/bin/env bash
# Usage: simulate.sh PRODUCT PROGRAM [ARGUMENT]...
# Runs a program on Intel's GPU driver in simulation mode, or with PROGRAM `ocloc`, Intel's compiler.
set -euo pipefail

tree=${MGPU_TEST_SIMULATOR_DIR:-$(dirname "$0")/../.deps/gpu-sim}
libraries=$tree/usr/lib/x86_64-linux-gnu
if (($# < 2)) || [[ ! -d $libraries ]]; then
  echo "usage: $0 PRODUCT PROGRAM [ARGUMENT]..., after ./dev test-gpu-sim has fetched the driver" >&2
  exit 2
fi
product=$1
case $2 in
  ocloc) program=$(compgen -G "$tree/usr/bin/ocloc*") ;;
  *) program=$(command -v "$2") || program=$2 ;;
esac
shift 2

case $product in
  pvc | bmg | lnl | ptl) layout=2x4x8 ;;
  dg2 | mtl) layout=2x4x16 ;;
  tgllp) layout=1x6x16 ;;
  *)
    echo "$0: the product is one of pvc, dg2, bmg, lnl, ptl, mtl and tgllp, not '$product'" >&2
    exit 2
    ;;
esac

export ZE_ENABLE_ALT_DRIVERS=$libraries/libze_intel_gpu.so.1
export ZE_ENABLE_VALIDATION_LAYER=${ZE_ENABLE_VALIDATION_LAYER:-1} ZE_ENABLE_PARAMETER_VALIDATION=1
export NEOReadDebugKeys=1 ProductFamilyOverride=$product HardwareInfoOverride=$layout
# 5 discards all work. The other modes write large files or open a socket.
export SetCommandStreamReceiver=5 UseAubStream=0
export NEO_CACHE_PERSISTENT=0 UseBindlessMode=0 UseExternalAllocatorForSshAndDsh=0
# SYCL's second Level Zero adapter needs a residency call that the simulation refuses.
export SYCL_UR_USE_LEVEL_ZERO_V2=0

# The driver needs a newer libc than the system may have, so the program starts with the tree's.
# MGPU_TEST_SIMULATOR_TOOL is a command line, such as valgrind's, that goes in front.
read -ra tool <<<"${MGPU_TEST_SIMULATOR_TOOL:-}"
exec "${tool[@]}" "$libraries/ld-linux-x86-64.so.2" \
  --library-path "$libraries:${LD_LIBRARY_PATH:-}" "$program" "$@"
