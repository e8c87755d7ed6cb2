#!/usr/bin/env bash
# Installs a copy of the tree by every route, removes the copy and its builds, and then runs
# checks.sh on what was installed.
#
#   tests/install/run.sh [FOLDER]
#
# A FOLDER is kept, and a later run with it repeats only the checks. The strict Level Zero driver
# must be built: cargo build -p strict-driver
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/setup.sh
source "$here/../../scripts/setup.sh"
set_up_tests
install_test_tools
for program in cmake git make pkg-config; do need "$program" "$program"; done

work=$(realpath -m "${1:-$(mktemp -d)}")
mkdir -p "$work"
keep=${1:+yes}
# Cargo names its own clone after this folder.
checkout=$work/mgpu-install-test-$$
# The routes share their dependencies' builds, and so do later runs.
builds=$(realpath -m "$target/install-tests")

remove_sources() {
  rm -rf "$checkout" "$work/build" "$work/fetch-build" \
    "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"${checkout##*/}"-*
}

clean_up() {
  remove_sources
  [[ ! -d $builds.away ]] || mv --no-target-directory "$builds.away" "$builds"
  [[ -n $keep ]] || rm -rf "$work"
}
trap clean_up EXIT

# step FUNCTION: shows its output only if it fails. The output stays in $work/FUNCTION.log.
step() {
  local name=$1 log=$work/$1.log start=$SECONDS status
  # In a condition, the command would run with -e off.
  set +e
  (
    set -Ee
    trap 'echo "failed: $BASH_COMMAND" >&2' ERR
    "$name"
  ) >"$log" 2>&1
  status=$?
  set -e
  if [[ $status != 0 ]]; then
    cat "$log" >&2
    die "install: $name FAILED"
  fi
  say "install: $name ($((SECONDS - start)) s)"
}

# A repository of the tree as it is now, committed or not. Its files are new, so cargo rebuilds.
copy_the_tree() {
  # The user's settings may ask for a signature, or run hooks.
  export GIT_CONFIG_GLOBAL=/dev/null
  git init --quiet --initial-branch=main "$checkout"
  git -C "$root" --git-dir="$checkout/.git" --work-tree=. add --all
  git -C "$checkout" -c user.name=test -c user.email= commit --quiet --message "The tree"
  git -C "$checkout" reset --quiet --hard
}

install_with_cmake() {
  cmake -S "$checkout" -B "$work/build" "-DCMAKE_INSTALL_PREFIX=$work/first-prefix" \
    -DCMAKE_INSTALL_LIBDIR=lib
  cmake --build "$work/build" --target install
  mv "$work/first-prefix" "$work/prefix"
}

install_the_tarball() {
  local tarball
  tarball=$(MGPU_DEPS_DIR=$deps "$checkout/dev" package "$work")
  mkdir "$work/unpacked here"
  tar --extract --file "$tarball" --strip-components=1 --directory "$work/unpacked here"
}

# The checkout's wheel is installed as the README says, and then replaced by the packaged one.
install_with_pip() {
  python3 -m venv "$work/venv"
  (cd "$checkout" && "$work/venv/bin/pip" install ".[cpu]" pytest==9.2.0 ml_dtypes)
  env --ignore-environment "$work/venv/bin/mgpu" devices
  "$work/venv/bin/pip" install --force-reinstall --no-deps "$work"/mgpu_oneapi-*-manylinux_*.whl
}

install_with_cargo_from_a_path() {
  cargo install --locked --root "$work/cargo-path" --path "$checkout"
}

install_with_cargo_from_git() {
  # Cargo would take the last build for this one.
  cargo clean --manifest-path "$checkout/Cargo.toml" --release --package mgpu-oneapi
  cargo install --locked --root "$work/cargo-git" --git "file://$checkout" mgpu-oneapi
}

use_from_another_crate() {
  cargo init --quiet --vcs none --name consumer "$work/crate"
  cp "$work/tests/consumer.rs" "$work/crate/src/main.rs"
  cp "$checkout/examples/scale.spvasm" "$work/crate/src"
  cp "$checkout/Cargo.lock" "$work/crate"
  echo "mgpu-oneapi = { path = '$checkout', default-features = false }" >>"$work/crate/Cargo.toml"
  MGPU_DEVICE=sycl:cpu cargo run --release --manifest-path "$work/crate/Cargo.toml"
}

# This is also the build without SYCL.
install_with_fetch_content() {
  cmake -S "$work/tests/consumer" -B "$work/fetch-build" "-DREPOSITORY=file://$checkout" \
    "-DCLANG=clang-$mlir_version" -DMGPU_SYCL_ROOT=off -DCMAKE_INSTALL_LIBDIR=lib
  cmake --build "$work/fetch-build" --parallel "$(nproc)"
  "$work/fetch-build/host"
  cmake --install "$work/fetch-build" --prefix "$work/fetched"
}

unset MGPU_LIBRARY MGPU_DEVICE ONEAPI_DEVICE_SELECTOR
export MGPU_CACHE_DIR=$work/cache
# The checks read what cargo says.
export CARGO_TERM_COLOR=never CARGO_TERM_QUIET=false
rm -rf "$work/tests" "$builds.away"
cp -r "$here" "$work/tests"
cd "$work"

if [[ ! -e $work/installed ]]; then
  say "install: four release builds follow, which take some minutes"
  export CARGO_TARGET_DIR=$builds
  # Full optimisation would triple the time, and is not what is tested here.
  export CARGO_PROFILE_RELEASE_OPT_LEVEL=1 CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16
  rm -rf prefix "unpacked here" cargo-path cargo-git fetched crate venv
  for name in copy_the_tree install_with_cmake install_the_tarball install_with_pip \
    install_with_cargo_from_a_path use_from_another_crate install_with_cargo_from_git \
    install_with_fetch_content; do
    step "$name"
  done
  touch "$work/installed"
fi
remove_sources
[[ ! -d $builds ]] || mv "$builds" "$builds.away"

# shellcheck source=tests/install/checks.sh
source "$here/checks.sh"
# shellcheck source=tests/install/wheel.sh
source "$here/wheel.sh"
step compile_ahead_of_time
for name in $(compgen -A function check_); do step "$name"; done
