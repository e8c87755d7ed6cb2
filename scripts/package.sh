# shellcheck shell=bash disable=SC2154 # $deps, $root and $target come from setup.sh
# Makes the tarball and the wheel, and checks the files that are only used elsewhere.

version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$root/Cargo.toml")

# build_package FOLDER: packs what CMake installs, and prints the tarball's path.
build_package() (
  local name=mgpu-oneapi-$version-linux-x86_64 staging tarball
  need cmake cmake
  need make make
  mkdir -p "$1"
  tarball=$(realpath "$1")/$name.tar.gz
  staging=$(mktemp -d)
  trap 'rm -rf "$staging"' EXIT
  say "building $name"
  cmake -S "$root" -B "$staging/build" --log-level=WARNING -DCMAKE_INSTALL_LIBDIR=lib \
    "-DMGPU_CARGO_TARGET_DIR=$(realpath -m "$target")" >&2
  cmake --build "$staging/build" >&2
  cmake --install "$staging/build" --prefix "$staging/$name" >/dev/null
  tar --create --gzip --file "$staging/ready" --directory "$staging" --sort=name \
    --owner=0 --group=0 --numeric-owner --mode=go+rX,go-w "$name"
  mv "$staging/ready" "$tarball"
  echo "$tarball"
)

# Neither Debian nor Ubuntu has actionlint.
lint_workflows() {
  local folder=$deps/actionlint linter
  linter=$(command -v actionlint || echo "$folder/bin/actionlint")
  if [[ ! -x $linter ]]; then
    rm -rf "$folder"
    if ! unpack_conda "$folder" actionlint; then
      say "SKIPPED: the workflow is not linted, since actionlint could not be installed"
      return
    fi
  fi
  "$linter" "$root"/.github/workflows/*.yml
}

# What builds the wheel, and what mypy reads the types of.
install_python_tools() { install_wheels python-tools hatchling==1.33.0 numpy pytest==9.2.0; }

# build_wheel FOLDER
build_wheel() {
  install_python_tools
  CARGO_TARGET_DIR=$(realpath -m "$target") "$deps/python-tools/bin/pip" wheel --quiet --no-deps \
    --disable-pip-version-check --wheel-dir "$1" "$root" >&2
  say "built $(echo "$1"/mgpu_oneapi-"$version"-*.whl)"
}

lint_python_package() {
  install_python_tools
  "$deps/test-tools/bin/ruff" format --check --quiet --no-cache --line-length 100 "$root/python"
  MYPYPATH=$root/python "$deps/test-tools/bin/mypy" --strict --no-error-summary \
    --cache-dir "$target/mypy" --python-executable "$deps/python-tools/bin/python" "$root/python"
  cc -fsyntax-only -Wall -Werror "-I$root/ffi" "$root/python/mgpu_oneapi/glue.c"
}
