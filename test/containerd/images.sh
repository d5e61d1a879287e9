#!/usr/bin/env bash
# Prints a folder with busybox.tar and nginx.tar, made from Debian's packages with no registry, and kept.
# They hold the images busybox:test and nginx:test. The second is the first with nginx added.
set -euo pipefail
images=${XDG_CACHE_HOME:-$HOME/.cache}/skiff/images-$(sha256sum <"$0" | cut -c1-12)
echo "$images"
[ ! -d "$images" ] || exit 0
mkdir -p "$(dirname "$images")"
work=$(mktemp -d "$images.XXXXXX") && trap 'rm -rf "$work"' EXIT
cd "$work" && mkdir out packages root
apt-get -qq -o APT::Sandbox::User=root download busybox-static nginx libc6 libcrypt1 libpcre2-8-0 libssl3 zlib1g >&2
for package in *.deb; do dpkg -x "$package" packages; done

# pack NAME COMMAND writes root/ as an image.
pack() {
  tar -C root --owner=0 --group=0 -cf layer.tar .
  printf '{"architecture":"%s","os":"linux","config":{"Env":["PATH=/usr/sbin:/bin"],"Cmd":["%s"]},"rootfs":{"type":"layers","diff_ids":["sha256:%s"]}}' \
    "$(dpkg --print-architecture)" "$2" "$(sha256sum <layer.tar | cut -d' ' -f1)" >config.json
  printf '[{"Config":"config.json","RepoTags":["%s:test"],"Layers":["layer.tar"]}]' "$1" >manifest.json
  tar -cf "out/$1.tar" layer.tar config.json manifest.json
}

mkdir -p root/{bin,etc,root,run,tmp} && chmod 1777 root/tmp
cp "$(find packages -type f -path '*bin/busybox')" root/bin/
for applet in $(root/bin/busybox --list); do [ -e "root/bin/$applet" ] || ln -s busybox "root/bin/$applet"; done
printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >root/etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >root/etc/group
pack busybox sh

mkdir -p root/{usr/sbin,etc/nginx,var/lib/nginx,var/log/nginx,lib,lib64}
cp packages/usr/sbin/nginx root/usr/sbin/
for library in 'ld-linux*' libc libcrypt libpcre2-8 libssl libcrypto libz; do
  find packages -path '*-linux-gnu/*' -name "$library.so.?" -exec cp -L {} root/lib/ \;
done
cp root/lib/ld-linux* root/lib64/
cat >root/etc/nginx/nginx.conf <<'CONF'
daemon off;
error_log stderr;
events {}
http {
  access_log off;
  server {
    listen 80;
    location / { return 200 "$hostname\n"; }
    location /client { return 200 "$remote_addr\n"; }
  }
}
CONF
pack nginx nginx
mv -T out "$images"
