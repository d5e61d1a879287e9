#!/usr/bin/env bash
# sealed.sh COMMAND...: runs a command, as root, on a stand-in for a user's machine that has
# no route out. Its network, mounts and processes are its own, and end with the command.
# The images that tests use are made first, from Debian's packages, in $SKIFF_TEST_IMAGES.
set -euo pipefail

if [ $$ != 1 ]; then
  [ "$(id -u)" = 0 ] || { echo 'Real nodes need root: run this with sudo.' >&2; exit 1; }
  SKIFF_TEST_IMAGES=$("$(dirname "$0")/images.sh")
  export SKIFF_TEST_IMAGES
  exec unshare --net --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi

ip link set lo up
# 192.0.2.1 stands for the outside: no node has a route to it but through the host.
ip address add 192.0.2.1/32 dev lo
echo 'nameserver 127.0.0.1' >"$SKIFF_TEST_IMAGES/resolv.conf"
mount --bind "$SKIFF_TEST_IMAGES/resolv.conf" /etc/resolv.conf
SKIFF_TEST_SEALED=1 "$@" <&0 &
wait $!
