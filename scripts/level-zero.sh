# shellcheck shell=bash disable=SC2154 # $deps comes from setup.sh
# Finds or installs a Level Zero loader with its validation layer, for the strict test driver.

# Older loaders refuse a driver that lacks any of their tables.
oldest_loader=1.29.0
loader_files=(libze_loader.so.1 libze_validation_layer.so.1 libze_tracing_layer.so.1)

# Prints the folder of the system's loader, if that is new enough and has its layers.
system_loader() {
  local loader file version
  loader=$(PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libze_loader.so.1" { print $NF; exit }') || true
  [[ -n $loader ]] || return 0
  for file in "${loader_files[@]}"; do [[ -e ${loader%/*}/$file ]] || return 0; done
  version=$(readlink -f "$loader")
  if printf '%s\n' "$oldest_loader" "${version##*.so.}" | sort --check=quiet --version-sort; then
    echo "${loader%/*}"
  fi
}

# compiled_loader FOLDER. Debian's binaries of a recent loader need a recent libc as well.
compiled_loader() {
  can_unpack_debian || die "the tests need a Level Zero loader $oldest_loader or later with its" \
    "validation layer. Install one, or name its folder in MGPU_TEST_ZE_LOADER_DIR"
  need cmake cmake
  need make make
  say "compiling the Level Zero loader from Debian sid's source; this takes a few minutes, once"
  unpack_debian_source "$1/source" sid level-zero
  cmake -S "$1/source" -B "$1/build" -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-w >&2
  cmake --build "$1/build" --parallel "$(nproc)" \
    --target ze_loader ze_validation_layer ze_tracing_layer >&2
  mv "$1/build/lib" "$1/lib"
}

set_up_level_zero() {
  local folder=${MGPU_TEST_ZE_LOADER_DIR:-$deps/level-zero} staging from file
  if [[ -z ${MGPU_TEST_ZE_LOADER_DIR:-} && ! -d $folder ]]; then
    mkdir -p "$deps"
    staging=$(mktemp -d "$folder.XXXXXX")
    from=$(system_loader)
    if [[ -z $from ]]; then
      install_test_tools
      # Later builds need a newer libstdc++ than Debian 12 has.
      unpack_conda "$staging/prefix" "level-zero=$oldest_loader" || compiled_loader "$staging/prefix"
      from=$staging/prefix/lib
    fi
    # The folder goes first on the library path, so it holds nothing else.
    mkdir "$staging/ready"
    for file in "${loader_files[@]}"; do cp --dereference "$from/$file" "$staging/ready"; done
    mv --no-target-directory "$staging/ready" "$folder" || [[ -d $folder ]]
    rm -rf "$staging"
  fi
  # The loader carries on without a layer that it cannot find.
  for file in "${loader_files[@]}"; do [[ -e $folder/$file ]] || die "$folder lacks $file"; done
  set_variable MGPU_TEST_ZE_LOADER_DIR "$folder"
}
