#!/bin/bash
# Usage: src/packaging/make-bundle.sh [FOLDER]
# Packs the committed source, with the header-only libraries and the headers of libnl, libyaml and Nettle, for a
# cluster that has no network. Prints the path of the archive, which goes into FOLDER (build).
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
folder=${1:-$root/build}
name=fabscope-$(sed -n 's/^project(fabscope VERSION \([0-9.]*\).*/\1/p' "$root/CMakeLists.txt")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git -C "$root" archive --prefix="$name/" HEAD | tar -x -C "$work"

bundled=$work/$name/bundled
mkdir -p "$bundled"/{include,licenses,system} "$folder"
for library in libcli11-dev:CLI libfmt-dev:fmt nlohmann-json3-dev:nlohmann libtomlplusplus-dev:toml++ \
  libnl-3-dev:libnl3 libyaml-dev:yaml.h nettle-dev:nettle; do
  package=${library%:*} headers=/usr/include/${library#*:}
  [[ -e $headers ]] || { echo "make-bundle.sh: $headers is missing; install $package" >&2; exit 2; }
  cp -RL "$headers" "$bundled/include/"
  cp "/usr/share/doc/$package/copyright" "$bundled/licenses/$package"
  dpkg-query -W "$package" >>"$bundled/licenses/versions"
done
# Apart from the others, since the cluster's own headers of these come first.
mv "$bundled/include/libnl3" "$bundled/"
mv "$bundled"/include/{yaml.h,nettle} "$bundled/system/"

tar -czf "$folder/$name-source.tar.gz" --owner=0 --group=0 -C "$work" "$name"
echo "$folder/$name-source.tar.gz"
