# shellcheck shell=bash
# Guest images with tiny disks in place of the base template and the modules. A host reads each of
# them whole before it boots anything, which for the real ones takes minutes in the rig.

# The suite's scripts may use every program of these, curl, and perl without its modules.
guest_packages=(bash coreutils dash grep)

# make_small_images IMAGES_DIR DIR
make_small_images() {
    mkdir -p "$2/templates/base"
    ln -s "$1"/{vmlinux,kernel-release,initramfs.cpio} "$2"
    make_small_modules "$2/modules" "$2/modules.erofs"
    make_small_disk "$2/root" "$2/templates/base/disk.raw"
}

# make_small_modules SCRATCH_DIR FILE
make_small_modules() {
    install -D --mode=644 /dev/null "$1/modules.dep"
    quietly mkfs.erofs "$2" "$1"
}

# make_small_disk SCRATCH_DIR FILE
make_small_disk() {
    local root=$1
    mkdir -p "$root"/{usr/bin,etc,root,tmp}
    ln -s usr/bin "$root/bin"
    { dpkg --listfiles "${guest_packages[@]}" | grep -E '^(/usr)?/bin/.' && command -v curl perl taskset; } |
        xargs cp --no-dereference --target-directory="$root/usr/bin"
    # ldd fails on the scripts among them.
    { ldd "$root"/usr/bin/* 2>/dev/null || true; } | grep -oP '\s\K/\S+(?= \(0x)' | sort -u |
        xargs -I LIBRARY install -D LIBRARY "$root/LIBRARY"
    cp /etc/debian_version "$root/etc"
    echo root:x:0:0::/root:/bin/bash >"$root/etc/passwd"
    echo root:x:0: >"$root/etc/group"
    quietly mke2fs -t ext4 -O meta_bg,^resize_inode -b 4096 -d "$root" "$2" 48M
}
