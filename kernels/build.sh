#!/usr/bin/env bash
# Compiles kernels/*.cl into kernels/spirv/, which is committed so that users need no compiler.
#
#   kernels/build.sh           rebuild kernels/spirv/
#   kernels/build.sh --check   fail unless kernels/spirv/ is what a rebuild would give
#
# NAME.cl becomes NAME.spv. If it has lines "// variant SUFFIX: FLAGS", each of them becomes
# NAME_SUFFIX.spv instead, compiled with those flags.
set -euo pipefail
shopt -s nullglob

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
clang='clang-22'
# SPIR-V 1.2 is the newest version that every driver accepts.
triple=spirv64v1.2
# Drivers inline, unroll and vectorise for their own device; here that would only add bytes.
keep_small=(-fno-unroll-loops -fno-vectorize -fno-slp-vectorize
  -mllvm -inline-threshold=-100 -mllvm -inlinehint-threshold=-100)

die() {
  printf 'kernels/build.sh: %s\n' "$*" >&2
  exit 1
}

[[ $# == 0 || $* == --check ]] || die "usage: kernels/build.sh [--check]"
for tool in "$clang" spirv-val; do
  command -v "$tool" >/dev/null || die "$tool is missing; ./dev test installs it"
done

built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT

# compile SOURCE NAME [FLAG...]
compile() {
  local source=$1 output=$built/$2.spv
  shift 2
  # clang exports a callable copy of each kernel. Made internal, the copies are dropped, which
  # halves the module.
  "$clang" --target="$triple" -cl-std=CL1.2 -O2 -Wall -Wextra -Werror "$@" \
    -Xclang -disable-llvm-passes -emit-llvm -S "$source" -o - |
    sed -E 's/^define (dso_local )?spir_func /define internal spir_func /' |
    "$clang" --target="$triple" -O2 "${keep_small[@]}" -x ir -c - -o "$output"
  # LLVM's SPIR-V back end can emit invalid modules without a word.
  spirv-val --target-env spv1.2 "$output" || die "$source $* compiles to invalid SPIR-V"
}

for source in "$here"/*.cl; do
  name=$(basename "$source" .cl)
  mapfile -t variants < <(sed -n 's|^// variant \([a-z0-9_]*\):|\1|p' "$source")
  if [[ ${#variants[@]} == 0 ]]; then
    compile "$source" "$name"
  fi
  for variant in "${variants[@]}"; do
    read -ra words <<<"$variant"
    compile "$source" "${name}_${words[0]}" "${words[@]:1}"
  done
done

mkdir -p "$here/spirv"
if [[ $# == 0 ]]; then
  rm -f "$here"/spirv/*.spv
  find "$built" -name '*.spv' -exec cp -t "$here/spirv" {} +
else
  diff --brief --recursive "$built" "$here/spirv" >&2 ||
    die "kernels/spirv/ is out of date: run kernels/build.sh and commit the result"
fi
