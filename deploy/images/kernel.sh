# shellcheck shell=bash disable=SC2154 # build.sh sets $here, and cache.sh $scratch
# The guest kernel: its ELF, a disk with all its modules, and those that the initramfs loads.

# What QEMU's microvm and Firecracker need before there is a root file system, and what the agent needs
# to abort connections after a restore.
boot_modules=(virtio_mmio virtio_blk virtio_net virtio_console virtio_balloon vmw_vsock_virtio_transport erofs
    tcp_diag)

# shellcheck disable=SC2034 # read by build.sh
kernel_outputs=(vmlinux modules.erofs .boot-modules.tar kernel-release)

kernel_digest() {
    digest_of "$here"/{kernel,modules}.sh <(debian_codename)
}

kernel_build() {
    local root=$scratch/kernel release
    need_programs xz:xz-utils zstd depmod:kmod mkfs.erofs:erofs-utils
    release=$(debian_unpack_kernel cloud-amd64 "$root")
    extract_elf "$root/boot/vmlinuz-$release" "$scratch/vmlinux"

    step "packing the modules of $release"
    # Uncompressed, because an image's modprobe may not know xz. The disk as a whole is compressed instead.
    find "$root/lib/modules/$release" -name '*.ko.xz' -print0 | xargs -0 -r -n 64 -P "$(nproc)" xz --decompress
    quietly depmod --basedir "$root" "$release"
    quietly mkfs.erofs -zlz4hc --all-root "$scratch/modules.erofs" "$root/lib/modules/$release"
    truncate --size %4096 "$scratch/modules.erofs"

    modules_collect "$root" "$release" "$root/modules" "${boot_modules[@]}"
    tar -C "$root" -cf "$scratch/.boot-modules.tar" modules
    echo "$release" >"$scratch/kernel-release"
}

# read_integer FILE OFFSET BYTES
read_integer() {
    od --address-radix=n --endian=little --skip-bytes="$2" --read-bytes="$3" --format="u$3" "$1"
}

# extract_elf BZIMAGE OUTPUT: both VMMs boot the ELF directly, which spares each guest the decompression.
# The offsets are those of the x86 boot protocol. The payload's last four bytes are its unpacked size.
extract_elf() {
    local setup_sectors offset length
    setup_sectors=$(read_integer "$1" 0x1f1 1)
    offset=$(read_integer "$1" 0x248 4)
    length=$(read_integer "$1" 0x24c 4)
    dd if="$1" bs=1M iflag=skip_bytes,count_bytes status=none \
        skip=$(((setup_sectors + 1) * 512 + offset)) count=$((length - 4)) |
        zstd --decompress --stdout >"$2" || die "${1##*/} does not hold a kernel compressed with zstd"
}
