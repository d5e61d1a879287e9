#!/usr/bin/env bash
# Makes dist/ anew, with a release archive for each OS/ARCH that is named. `make dist` runs it, and sets BUILD.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$(sed -n 's/^[[:space:]]*Skiff = "\(.*\)"$/\1/p' internal/version/version.go)
: "${version:?was not found in internal/version/version.go}" "${BUILD:?is set by make dist}"

rm -rf dist
for platform in "$@"; do
  export GOOS=${platform%/*} GOARCH=${platform#*/}
  name=skiff-$version-$GOOS-$GOARCH
  top=dist/$name
  mkdir -p "$top/examples" "$top/deploy"
  eval "$BUILD" -o '"$top/bin/"' ./cmd/...
  cp -R README.md LICENSE CHANGELOG.md docs "$top"
  cp -R examples/*.yaml examples/chaos "$top/examples"
  cp deploy/*.service deploy/*.target "$top/deploy"

  # The programs hold the code of Go and of other modules, whose licences must go with it.
  {
    echo "go $(go env GOROOT)"
    go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/... | sort -u
  } | while read -r module dir; do
    find "$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'notice*' -o -iname 'copying*' \) | sort |
      while read -r file; do
        printf '==== %s: %s\n\n%s\n\n' "$module" "${file##*/}" "$(cat "$file")"
      done
  done >"$top/THIRD-PARTY-LICENSES"

  tar -C dist --owner 0 --group 0 --numeric-owner -czf "$top.tar.gz" "$name"
  rm -r "$top"
  echo "$top.tar.gz"
done

cd dist
sha256sum -- *.tar.gz >SHA256SUMS
