# shellcheck shell=bash disable=SC2154 # $deps comes from setup.sh
# Unpacks packages of another Debian release into a folder. Nothing is installed, and the
# system's apt state is not touched.

debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# Prints the address of the Debian archive that this system's apt uses.
debian_mirror() {
  if [[ -n ${MGPU_DEBIAN_MIRROR:-} ]]; then
    echo "$MGPU_DEBIAN_MIRROR"
  elif have apt-get; then
    # shellcheck disable=SC2016 # apt expands the field
    apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Identifier: Packages' |
      grep -m1 -E '/debian/?$' || true
  fi
}

can_unpack_debian() { have apt-get && [[ -f $debian_keyring && -n $(debian_mirror) ]]; }

# private_apt STATE SUITE TYPE ARGUMENT...: runs apt-get in the new folder STATE, with SUITE as its
# only source. TYPE is deb or deb-src.
private_apt() {
  local state=$1 suite=$2 type=$3
  shift 3
  can_unpack_debian || die "fetching from Debian $suite needs apt-get, the package" \
    "debian-archive-keyring, and a Debian archive among apt's sources or in MGPU_DEBIAN_MIRROR"
  mkdir -p "$state"/{lists/partial,cache/archives/partial,empty}
  touch "$state/status"
  echo "$type [arch=amd64 signed-by=$debian_keyring] $(debian_mirror) $suite main" >"$state/sources.list"
  # The system's hooks are for the system's state: a container's would empty its package cache.
  printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$state/apt.conf"
  local apt=(apt-get -qq -c "$state/apt.conf"
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state/cache"
    -o "Dir::Etc::SourceList=$state/sources.list" -o "Dir::Etc::SourceParts=$state/empty"
    -o "Dir::Etc::PreferencesParts=$state/empty" -o Acquire::Languages=none
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
  "${apt[@]}" update >&2 || die "apt could not read Debian $suite"
  (cd "$state" && "${apt[@]}" "$@" >&2) || die "apt could not fetch from Debian $suite: $*"
}

# unpack_debian FOLDER SUITE PACKAGE...: the packages and all that they depend on.
unpack_debian() {
  local tree=$1 suite=$2 package
  shift 2
  # The stamp is written last, so an interrupted run starts again.
  [[ $(cat "$tree/.unpacked" 2>/dev/null) == "$suite $*" ]] && return
  say "unpacking Debian $suite's $* into $tree"
  rm -rf "$tree"
  private_apt "$tree/.apt" "$suite" deb install -y --download-only --no-install-recommends "$@"
  for package in "$tree"/.apt/cache/archives/*.deb; do dpkg-deb -x "$package" "$tree"; done
  rm -rf "$tree/.apt"
  echo "$suite $*" >"$tree/.unpacked"
}

# unpack_debian_source FOLDER SUITE PACKAGE: the upstream source of the package.
unpack_debian_source() {
  private_apt "$1/.apt" "$2" deb-src source --download-only "$3"
  tar --extract --strip-components=1 --directory "$1" --file "$1/.apt/$3"_*.orig.tar.?z
  rm -rf "$1/.apt"
}
