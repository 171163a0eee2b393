#!/bin/sh
# The rig's first process, in its initramfs, where BusyBox is the only program.
# It lays a scratch disk over the host's read-only root, and hands over to supervise.sh.
set -e
export PATH=/bin

/bin/busybox --install -s /bin
mkdir -p /dev /proc /host /disk /merged
mount -t devtmpfs dev /dev
mount -t proc proc /proc

while read -r module; do
    insmod "/modules/$module"
done </modules/order

mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000,cache=loose host /host
mount -t ext4 -o noinit_itable,nobarrier /dev/vda /disk
mkdir /disk/upper /disk/work /disk/scratch
mount -t overlay -o lowerdir=/host,upperdir=/disk/upper,workdir=/disk/work overlay /merged

mkdir -p /merged/scratch
mount --bind /disk/scratch /merged/scratch
mount -t tmpfs -o mode=755 run /merged/run
cp /disk/job /disk/supervise.sh /merged/run
mount --move /dev /merged/dev
mount --move /proc /merged/proc
exec switch_root /merged /bin/bash /run/supervise.sh
