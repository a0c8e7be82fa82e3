#!/usr/bin/env bash
# Builds the wheel, the tarball and the .deb of one processor into build/packages. `./dev package` calls it.
# usage: package.sh x86_64|aarch64 CONDA_ENVIRONMENT CACHE_FOLDER [CMAKE_OPTION...]
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
umask 022

export GPUWHY_PROCESSOR=$1 GPUWHY_COMPILERS=$2
cache=$3
shift 3
architecture=arm64
[[ $GPUWHY_PROCESSOR == aarch64 ]] || architecture=amd64
build=build/package-$GPUWHY_PROCESSOR

# Debian 12's, since the archives of later releases call what glibc 2.28 lacks. The last line is only for licences.
libraries=(libboost1.74-dev libcli11-dev libcurl4-openssl-dev libexpected-dev libfast-float-dev libfmt-dev libfmt9
  libncurses-dev libprotozero-dev libpugixml-dev libsnappy-dev libtomlplusplus-dev libzstd-dev nlohmann-json3-dev
  libhttp-parser-dev libsqlite3-dev libutf8proc-dev rapidjson-dev zlib1g-dev
  libtinfo6)
GPUWHY_LIBRARIES=$cache/libraries-$architecture-$(echo "${libraries[*]}" | sha256sum | cut -c1-12)
export GPUWHY_LIBRARIES

# With package lists of its own, so that it needs no root and the system does not learn another architecture.
unpack_libraries() {
  local staging package
  staging=$(mktemp -d "$GPUWHY_LIBRARIES.XXXXXX")
  mkdir -p "$staging/apt/lists/partial"
  touch "$staging/apt/status"
  local apt=(apt-get -qq -o "Dir::State=$staging/apt" -o "Dir::State::status=$staging/apt/status"
    -o "Dir::Cache=$staging/apt" -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2
  (cd "$staging" && "${apt[@]}" download "${libraries[@]}" >&2) ||
    { echo "Packages are built from Debian 12's libraries, so this needs Debian 12 or a container of it." >&2; exit 1; }
  for package in "$staging"/*.deb; do dpkg -x "$package" "$staging"; done
  rm -r "$staging/apt" "$staging"/*.deb
  mv -T "$staging" "$GPUWHY_LIBRARIES"
}

# Into the prefix $1, with the licences of what is linked in.
install_into() {
  local licence
  cmake --install "$build" --strip --prefix "$1" >/dev/null
  # conda's compiler adds a path into its own environment.
  echo "file(RPATH_REMOVE FILE [[$1/bin/gpuwhy]])" >"$staging/no_rpath.cmake"
  cmake -P "$staging/no_rpath.cmake"
  for licence in "$GPUWHY_LIBRARIES"/usr/share/doc/*/copyright; do
    [[ $licence != *boost* ]] || continue # it is 2 MB, and asks for no notice in a binary
    install -D -m 644 "$licence" "$1/share/doc/gpuwhy/licences/$(basename "$(dirname "$licence")")"
  done
}

make_tarball() {
  local name=gpuwhy-$version-linux-$GPUWHY_PROCESSOR
  install_into "$staging/$name"
  tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --directory "$staging" \
    --file "build/packages/$name.tar.gz" "$name"
}

make_wheel() {
  install_into "$staging/wheel"
  python3 python/build_backend.py "$staging/wheel" "manylinux_2_28_$GPUWHY_PROCESSOR" build/packages
}

make_deb() {
  local root=$staging/deb
  install_into "$root/usr"
  gzip -9n "$root/usr/share/man/man1/gpuwhy.1"
  mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
  mv "$root/usr/share/doc/gpuwhy/LICENSE" "$root/usr/share/doc/gpuwhy/copyright"
  install -D -m 644 deploy/systemd/gpuwhy.service "$root/usr/lib/systemd/system/gpuwhy.service"
  install -D -m 644 deploy/systemd/gpuwhy.sysusers "$root/usr/lib/sysusers.d/gpuwhy.conf"
  install -D -m 755 -t "$root/DEBIAN" deploy/debian/{postinst,prerm,postrm}
  sed "s/@VERSION@/$version/; s/@ARCHITECTURE@/$architecture/; s/@KIB@/$(du -sk "$root" | cut -f1)/" \
    deploy/debian/control >"$root/DEBIAN/control"
  # The dpkg of systems with glibc 2.28 cannot read zstd.
  dpkg-deb --root-owner-group -Zxz --build "$root" build/packages >/dev/null
}

[[ -e $GPUWHY_LIBRARIES ]] || unpack_libraries
cmake --preset package --log-level=WARNING "$@" >/dev/null
cmake --build "$build" --parallel "$(nproc)" >&2

version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
mkdir -p build/packages
make_wheel
make_tarball
make_deb
