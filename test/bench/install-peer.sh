#!/usr/bin/env bash
# install-peer.sh DIR: puts upstream Kubernetes 1.34, from conda-forge, and etcd in DIR/bin.
set -euo pipefail
dir=$(realpath -m "${1:?usage: install-peer.sh DIR}")
[ -x "$dir/bin/kube-apiserver" ] || micromamba create -y -q -p "$dir" -c conda-forge kubernetes-server=1.34.3
if [ ! -x "$dir/bin/etcd" ]; then
  version=$(go list -C "$(dirname "$0")" -m -f '{{.Version}}' go.etcd.io/etcd/server/v3)
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  cd "$scratch"
  go mod init etcd && go get -tool "go.etcd.io/etcd/server/v3@$version"
  CGO_ENABLED=0 go build -o "$dir/bin/etcd" go.etcd.io/etcd/server/v3
fi
