# shellcheck shell=bash
# Guest images with a tiny disk in the base template's place. A host copies a template's disk when it
# first boots it, which for the real one takes minutes in the rig.

# The suite's scripts may use every program of these.
guest_packages=(bash coreutils dash grep)

# make_small_images IMAGES_DIR DIR
make_small_images() {
    local images=$1 out=$2 root=$2/root
    mkdir -p "$out/templates/base" "$root"/{usr/bin,etc,root,tmp}
    ln -s "$images"/{vmlinux,kernel-release,initramfs.cpio,modules.erofs} "$out"

    ln -s usr/bin "$root/bin"
    { dpkg --listfiles "${guest_packages[@]}" | grep -E '^(/usr)?/bin/.' && command -v taskset; } |
        xargs cp --no-dereference --target-directory="$root/usr/bin"
    # ldd fails on the scripts among them.
    { ldd "$root"/usr/bin/* 2>/dev/null || true; } | grep -oP '\s\K/\S+(?= \(0x)' | sort -u |
        xargs -I LIBRARY install -D LIBRARY "$root/LIBRARY"
    cp /etc/debian_version "$root/etc"
    echo root:x:0:0::/root:/bin/bash >"$root/etc/passwd"
    echo root:x:0: >"$root/etc/group"
    quietly mke2fs -t ext4 -O meta_bg,^resize_inode -b 4096 -d "$root" "$out/templates/base/disk.raw" 32M
}
