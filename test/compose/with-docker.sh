#!/usr/bin/env bash
# with-docker.sh COMMAND...: runs a command with a Docker engine to talk to.
#
# That is the user's engine, if one answers. Otherwise, as root on Debian, it is a private
# one in namespaces with no route out, which ends with the command. No image can be pulled
# there, so the two base images are made from this machine's Go and Debian's packages.
set -euo pipefail
self=$(realpath "$0") root=$(realpath "$(dirname "$0")/../..")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/skiff/docker
export GO_IMAGE BASE_IMAGE

# stage_images lays out both base images' files, while there still is a network.
stage_images() {
  if [ ! -e "$cache/debian-node.tar" ]; then
    rm -rf "$cache/debian"
    # shellcheck disable=SC2016
    debootstrap --variant=minbase --include=containerd,runc,containernetworking-plugins,nftables,iptables \
      bookworm "$cache/debian" "$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | head -1)" >/dev/null
    tar -C "$cache/debian" -cf "$cache/debian.part" . && mv "$cache/debian.part" "$cache/debian-node.tar" && rm -rf "$cache/debian"
  fi
  [ ! -e "$cache/built-${GO_IMAGE#*:}" ] || return 0
  local stage=$cache/go
  rm -rf "$stage" "$cache/data" "$cache"/built-* && mkdir -p "$stage/usr/local"
  cp -a "$(go env GOROOT)" "$stage/usr/local/go"
  (
    cd "$root" && go mod download
    proxy=file://$(go env GOMODCACHE)/cache/download
    export GOMODCACHE=$stage/go/pkg/mod GOPROXY=$proxy GOFLAGS='-modcacherw -buildvcs=false'
    go mod download
    # With the dependencies compiled already, the image itself builds in seconds.
    CGO_ENABLED=0 GOCACHE=$stage/root/.cache/go-build go build -trimpath ./cmd/...
  )
  printf 'FROM %s\nCOPY . /\nENV PATH=/usr/local/go/bin:$PATH GOPATH=/go GOPROXY=off GOTOOLCHAIN=local\n' "$BASE_IMAGE" >"$stage/Dockerfile"
}

own_cgroups() {
  while IFS=: read -r _ controllers path; do
    controllers=${controllers#name=}
    echo "/sys/fs/cgroup/${controllers:-unified}${path%/}"
  done </proc/self/cgroup
}

# enter moves into cgroups and namespaces of the engine's own.
enter() {
  for parent in $(own_cgroups); do
    mkdir -p "$parent/$BOX"
    [ ! -e "$parent/cpuset.cpus" ] || for file in cpuset.cpus cpuset.mems; do cat "$parent/$file" >"$parent/$BOX/$file"; done
    echo $$ >"$parent/$BOX/cgroup.procs"
  done
  exec unshare --net --mount --uts --cgroup --pid --fork --kill-child --mount-proc "$self" --inside "$@"
}

# inside is process 1 there.
inside() {
  ip link set lo up
  mount -t tmpfs run /run && mount -t sysfs sys /sys && mount -t tmpfs cgroups /sys/fs/cgroup
  while IFS=: read -r _ controllers _; do
    name=${controllers#name=} && mkdir "/sys/fs/cgroup/${name:-unified}"
    if [ -z "$name" ]; then mount -t cgroup2 cg /sys/fs/cgroup/unified; else mount -t cgroup -o "$controllers" cg "/sys/fs/cgroup/$name"; fi
  done </proc/self/cgroup
  echo 'nameserver 127.0.0.1' >/run/resolv.conf && mount --bind /run/resolv.conf /etc/resolv.conf
  mkdir -p /etc/docker /run/client/cli-plugins && mount -t tmpfs config /etc/docker
  mount --make-rshared /
  ln -s "$(command -v docker-compose)" /run/client/cli-plugins/
  export DOCKER_HOST=unix:///run/docker.sock DOCKER_CONFIG=/run/client
  dockerd --data-root "$cache/data" -H "$DOCKER_HOST" >"$cache/dockerd.log" 2>&1 &
  local engine=$! status=0
  until docker info &>/dev/null; do
    kill -0 $engine 2>/dev/null || { tail "$cache/dockerd.log"; exit 1; }
    sleep 0.2
  done
  if [ ! -e "$cache/built-${GO_IMAGE#*:}" ]; then
    docker import -c 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' "$cache/debian-node.tar" "$BASE_IMAGE" >/dev/null
    docker build -q -t "$GO_IMAGE" "$cache/go" >/dev/null
    touch "$cache/built-${GO_IMAGE#*:}" && rm -rf "$cache/go"
  fi
  "$@" || status=$?
  docker image prune -f >/dev/null
  kill $engine && wait $engine
  exit $status
}

case $1 in
--enter) enter "${@:2}" ;;
--inside) inside "${@:2}" ;;
esac
# The real nodes' test needs an image, which only a Debian machine can make for itself.
if command -v apt-get >/dev/null; then SKIFF_TEST_IMAGES=$("$root/test/containerd/images.sh") && export SKIFF_TEST_IMAGES; fi
if docker info &>/dev/null; then exec "$@"; fi
for program in dockerd docker-compose debootstrap ip; do
  [ "$(id -u)" = 0 ] && command -v $program >/dev/null ||
    { echo "No Docker engine answers. Start one, or run this as root with $program installed." >&2; exit 1; }
done
mkdir -p "$cache"
BASE_IMAGE=skiff.local/debian:2 GO_IMAGE=skiff.local/golang:$( (go version; cat "$root/go.sum" "$self") | sha256sum | cut -c1-12)
stage_images
export BOX=skiff-docker-$$
trap 'for parent in $(own_cgroups); do find "$parent/$BOX" -depth -type d -exec rmdir {} + 2>/dev/null || true; done' EXIT
"$self" --enter "$@"
