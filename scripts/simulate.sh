#!/usr/bin/env bash
# Usage: simulate.sh PRODUCT PROGRAM [ARGUMENT]...
# Runs a program, and those it starts, on Intel's GPU drivers in simulation mode. With PROGRAM
# `ocloc`, runs Intel's compiler.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
tree=$(realpath -m "${MGPU_TEST_SIMULATOR_DIR:-${MGPU_DEPS_DIR:-$here/../.deps}/gpu-sim}")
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

# compiled NAME [FLAG]...: prints the path of simulation/NAME.c as a library, building it if need be.
compiled() {
  local source=$here/simulation/$1.c library=$tree/$1.so
  shift
  if [[ ! $library -nt $source ]]; then
    # Several tests may be here at once, so the result appears by a rename.
    cc -O1 -Wall -Wextra -Werror -shared -fPIC "$source" "$@" -o "$library.$$" >&2 || return
    mv "$library.$$" "$library"
  fi
  echo "$library"
}

ZE_ENABLE_ALT_DRIVERS=$(compiled residency -isystem "$tree/usr/include" -Wl,--no-as-needed \
  "$libraries/libze_intel_gpu.so.1")
export ZE_ENABLE_ALT_DRIVERS
if [[ -e $libraries/intel-opencl/libigdrcl.so ]]; then
  # Intel's loader reads the first, and Debian's the second.
  export OCL_ICD_FILENAMES=$libraries/intel-opencl/libigdrcl.so
  export OCL_ICD_VENDORS=$OCL_ICD_FILENAMES
  # Without these, clFinish waits for timestamps that nothing writes.
  export EnableTimestampWaitForQueues=0 EnableTimestampWaitForEvents=0
fi
export ZE_ENABLE_VALIDATION_LAYER=${ZE_ENABLE_VALIDATION_LAYER:-1} ZE_ENABLE_PARAMETER_VALIDATION=1
export NEOReadDebugKeys=1 ProductFamilyOverride=$product HardwareInfoOverride=$layout
# 5 discards all work. The other modes write large files or open a socket.
export SetCommandStreamReceiver=5 UseAubStream=0
export NEO_CACHE_PERSISTENT=0 UseBindlessMode=0 UseExternalAllocatorForSshAndDsh=0

# The driver needs a newer libc than the system may have, so the program starts with the tree's.
export MGPU_TEST_LINKER=$libraries/ld-linux-x86-64.so.2
export MGPU_TEST_LINKER_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
MGPU_TEST_LINKER_PRELOAD=$(compiled children)
export MGPU_TEST_LINKER_PRELOAD
# MGPU_TEST_SIMULATOR_TOOL is a command line, such as valgrind's, that goes in front.
read -ra tool <<<"${MGPU_TEST_SIMULATOR_TOOL:-}"
exec "${tool[@]}" "$MGPU_TEST_LINKER" --library-path "$MGPU_TEST_LINKER_PATH" \
  --preload "$MGPU_TEST_LINKER_PRELOAD" "$program" "$@"
