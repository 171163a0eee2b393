#!/bin/bash
# in-disk.sh DISK WORK SCRIPT: mounts an ext4 disk, and sources a script that changes it. For layers.sh.
#
# The script runs on this machine, with its mirrors, proxies and logins, and finds the disk at $root.
# It downloads into $work, and installs from there with in_root, which has no network and none of those
# settings. So they cannot end up on the disk.
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(realpath "$0")")
# shellcheck source-path=SCRIPTDIR
source "$here/../lib.sh"

disk=$1 root=$2/root work=$2/work script=$3
# Sparse, and more than any layer needs. A sandbox's disk cannot be smaller.
size=6G

# in_root PROGRAM [ARGUMENT]...: runs on the disk, where $work is /mnt.
in_root() {
    env -i PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root LANG=C.UTF-8 \
        DEBIAN_FRONTEND=noninteractive unshare --net chroot "$root" "$@"
}

grow() {
    local before
    before=$(stat --format=%s "$disk")
    truncate --size ">$size" "$disk"
    ((before == $(stat --format=%s "$disk"))) || quietly resize2fs -f "$disk"
}

grow
mkdir "$root" "$work"
mount -o loop,noinit_itable "$disk" "$root" || die "cannot mount a disk; this needs loop devices"
mount --bind "$work" "$root/mnt"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"

# shellcheck disable=SC1090
source "$script"

sync --file-system "$root"
# What was deleted takes no space, here or in the store.
fstrim "$root" || true
umount --recursive "$root"
