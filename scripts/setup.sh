# shellcheck shell=bash
# Finds or installs the toolchain, MLIR and oneAPI. Sourced by ./dev; writes only to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
deps=${MGPU_DEPS_DIR:-$root/.deps}
# shellcheck disable=SC2034 # read by the scripts that source this one
target=${CARGO_TARGET_DIR:-$root/target}
mlir_version=22
# Installed only where there is no Rust.
rust_toolchain=1.95.0
oneapi_wheel='dpcpp-cpp-rt==2026.2.1'
mkl_wheel='mkl==2026.2.2'
exported=()

# shellcheck source=scripts/debian-tree.sh
source "$root/scripts/debian-tree.sh"
# shellcheck source=scripts/level-zero.sh
source "$root/scripts/level-zero.sh"

say() { printf 'dev: %s\n' "$*" >&2; }
die() {
  say "$*"
  exit 1
}
have() { command -v "$1" >/dev/null; }

set_variable() {
  export "$1=$2"
  [[ " ${exported[*]} " == *" $1 "* ]] || exported+=("$1")
}

prepend_path() {
  local old=${!1:-}
  if [[ ":$old:" == *":$2:"* ]]; then
    set_variable "$1" "$old"
  else
    set_variable "$1" "$2${old:+:$old}"
  fi
}

print_exports() {
  local name
  for name in "${exported[@]}"; do printf 'export %s=%q\n' "$name" "${!name}"; done
}

as_root() {
  if [[ $(id -u) == 0 ]]; then
    "$@"
  elif have sudo; then
    sudo "$@"
  else
    die "this needs root, and there is no sudo: $*"
  fi
}

apt_update() {
  [[ -z ${apt_updated:-} ]] || return 0
  # One unreachable source must not stop an install that does not need it.
  as_root apt-get update -qq >&2 || say "apt-get update failed; trying with the lists at hand"
  apt_updated=1
}

apt_offers() {
  have apt-get && apt_update && [[ $(LC_ALL=C apt-cache policy "$1") == *'Candidate: '[0-9]* ]]
}

apt_install() {
  have apt-get || die "there is no apt-get here; install the equivalent of: $*"
  say "installing with apt: $*"
  apt_update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >&2 ||
    die "apt could not install: $*"
}

# need PROGRAM PACKAGE
need() { have "$1" || apt_install "$2"; }

# install_wheels NAME REQUIREMENT...: makes the virtual environment $deps/NAME.
install_wheels() {
  local venv=$deps/$1
  shift
  # The stamp is written last, so an interrupted install starts again.
  [[ $(cat "$venv/.installed" 2>/dev/null) == "$*" ]] && return
  python3 -c 'import ensurepip' 2>/dev/null || apt_install python3-venv
  say "installing $* into $venv"
  rm -rf "$venv"
  python3 -m venv "$venv" >&2
  "$venv/bin/pip" install --quiet "$@" >&2
  echo "$*" >"$venv/.installed"
}

install_test_tools() {
  install_wheels test-tools lit==23.1.8 ruff==0.17.8 mypy==2.5.0 py-rattler==0.30.0
}

# unpack_conda FOLDER SPECIFICATION. micromamba comes first, since it knows the user's mirrors.
unpack_conda() {
  say "installing $2 from conda-forge"
  if have micromamba; then
    micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge \
      --no-deps "$2" >&2
  else
    "$deps/test-tools/bin/python" -B "$root/scripts/conda_package.py" "$@" >&2
  fi
}

set_up_rust() {
  local oldest found
  oldest=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$root/Cargo.toml")
  have cargo || prepend_path PATH "$HOME/.cargo/bin"
  # Without a toolchain, rustup's cargo exists and fails.
  if ! cargo --version >/dev/null 2>&1; then
    have rustup || apt_offers rustup ||
      die "cargo is missing, and apt has no rustup: install Rust $oldest or later with rustup"
    need rustup rustup
    say "installing Rust $rust_toolchain with rustup"
    rustup toolchain install "$rust_toolchain" --no-self-update --profile minimal \
      --component clippy,rustfmt >&2 || die "rustup could not install Rust $rust_toolchain"
    rustup default "$rust_toolchain" >&2
  fi
  read -r _ found _ < <(cargo --version)
  printf '%s\n' "$oldest" "$found" | sort --check=quiet --version-sort ||
    die "$(command -v cargo) is version $found: install Rust $oldest or later with rustup"
}

# apt_install_llvm PACKAGE...: older distributions have no LLVM this new.
apt_install_llvm() {
  apt_offers "$1" || die "apt does not offer $1 here. Ubuntu 26.04 has it, and Debian 12 has it" \
    "in bookworm-security, which must be among apt's sources." \
    "Elsewhere, add the LLVM project's apt repository for version $mlir_version, or put the bin" \
    "folder of an LLVM build on PATH, with mlir-opt, mlir-runner, FileCheck and, for the tests," \
    "mlir-translate and clang-$mlir_version"
  apt_install "$@"
}

set_up_toolchain() {
  set_up_rust
  need g++ g++
  [[ -n ${LIBCLANG_PATH:-} ]] || has_libclang || apt_install libclang-19-dev
}

# bindgen needs the C library, which libclang-cpp is not, and clang's own headers.
has_libclang() {
  local folder
  for folder in /usr/lib/llvm-*/lib; do
    if compgen -G "$folder/libclang-[0-9]*.so*" && compgen -G "$folder/clang/*/include/stdbool.h"; then
      return
    fi
  done >/dev/null
  return 1
}

set_up_mlir() {
  if have mlir-opt && have FileCheck && { have mlir-runner || have mlir-cpu-runner; }; then
    prepend_path PATH "$(dirname "$(command -v mlir-opt)")"
  else
    local tools=/usr/lib/llvm-$mlir_version/bin
    [[ -x $tools/mlir-opt && -x $tools/FileCheck ]] ||
      apt_install_llvm "mlir-$mlir_version-tools" "libmlir-$mlir_version" "llvm-$mlir_version-tools"
    prepend_path PATH "$tools"
  fi
  [[ ${MGPU_MLIR_VERSION:-$mlir_version} == "$mlir_version" ]] || set_up_other_mlir
  need spirv-as spirv-tools
}

# Debian sid's MLIR needs a newer libc than the system may have, so each tool gets a script that
# starts it with the tree's own loader.
set_up_other_mlir() {
  local wanted=$MGPU_MLIR_VERSION tool
  [[ $wanted =~ ^[0-9]+$ ]] || die "MGPU_MLIR_VERSION is a major version, such as 23, not '$wanted'"
  local tree=$deps/mlir-$wanted-sid
  local libraries=$tree/usr/lib/x86_64-linux-gnu llvm=$tree/usr/lib/llvm-$wanted
  unpack_debian "$tree" sid "mlir-$wanted-tools" "libmlir-$wanted" "clang-$wanted"
  mkdir -p "$tree/tools/bin"
  ln -sfn "$llvm/lib" "$tree/tools/lib"
  for tool in mlir-opt mlir-runner mlir-translate clang; do
    {
      echo "#!$BASH"
      # Without this flag, clang would take the loader for itself when it starts its compiler.
      # shellcheck disable=SC2016 # the script expands these
      [[ $tool != clang ]] || echo '[[ $1 == -cc1* ]] || set -- -no-canonical-prefixes "$@"'
      # shellcheck disable=SC2016
      printf 'exec %q --argv0 "$0" --library-path %q"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" %q "$@"\n' \
        "$libraries/ld-linux-x86-64.so.2" "$libraries:$llvm/lib" "$llvm/bin/$tool"
    } | install -m 755 /dev/stdin "$tree/tools/bin/$tool"
  done
  # In front, even if an earlier `./dev env` has left it further back.
  set_variable PATH "$tree/tools/bin:$PATH"
}

# Prints the root of a oneAPI that the caller's environment already names.
existing_oneapi() {
  local candidate compiler
  compiler=$(command -v icpx || true)
  for candidate in "${MGPU_SYCL_ROOT:-}" "${CMPLR_ROOT:-}" "${compiler%/bin/icpx}"; do
    if [[ -n $candidate && -f $candidate/include/sycl/sycl.hpp ]]; then
      echo "$candidate"
      return
    fi
  done
}

set_up_oneapi() {
  local oneapi
  if [[ ${MGPU_SYCL_ROOT:-} == off ]]; then
    say "MGPU_SYCL_ROOT=off: building without the SYCL back end, and installing no driver"
    return
  fi
  oneapi=$(existing_oneapi)
  if [[ -z $oneapi ]]; then
    install_wheels oneapi "$oneapi_wheel"
    oneapi=$deps/oneapi
  fi
  set_variable MGPU_SYCL_ROOT "$oneapi"
  prepend_path LD_LIBRARY_PATH "$oneapi/lib"
  # The wheel's .icd files hold a placeholder, so its loader is told the driver's path.
  # That adds to the drivers in /etc/OpenCL/vendors, so a GPU stays visible.
  if [[ -n ${OCL_ICD_FILENAMES:-} ]]; then
    set_variable OCL_ICD_FILENAMES "$OCL_ICD_FILENAMES"
  elif [[ -f $oneapi/lib/libintelocl.so ]]; then
    set_variable OCL_ICD_FILENAMES "$oneapi/lib/libintelocl.so"
  fi
}

# Only the sparse benchmark uses oneMKL.
set_up_mkl() {
  if [[ -z ${MGPU_BENCH_MKL:-} ]]; then
    install_wheels mkl "$mkl_wheel"
    set_variable MGPU_BENCH_MKL "$deps/mkl/lib/libmkl_rt.so.3"
  fi
}

set_up() {
  set_up_toolchain
  set_up_mlir
  set_up_oneapi
}

set_up_tests() {
  set_up
  set_up_level_zero
  need shellcheck shellcheck
  # Compiles the OpenCL C kernels of the tests, and checks that kernels/ is current.
  have "clang-$mlir_version" || apt_install_llvm "clang-$mlir_version"
}
