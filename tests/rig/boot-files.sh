# shellcheck shell=bash disable=SC2154 # run.sh sets $here and $images, and cache.sh $cache and $scratch
# The rig's kernel and initramfs. It takes Debian's generic kernel, as the cloud one has no 9p.

# Loaded at boot. Any other module loads on demand, more slowly.
rig_modules=(virtio_pci virtio_blk virtio_console 9pnet_virtio 9p crc32c_generic ext4 overlay kvm_amd
    fuse tun veth ifb sch_tbf sch_ingress cls_u32 act_mirred nft_tproxy nft_reject_ipv4)

# boot_files_prepare DIR: leaves vmlinux, initramfs.cpio and modules/ in $cache.
boot_files_prepare() {
    local digest outputs=(modules vmlinux initramfs.cpio)
    digest=$(digest_of "$here"/{boot-files,init}.sh "$images/modules.sh" <(debian_codename))
    cache_open "$1"
    if ! cache_has rig "$digest" "${outputs[@]}"; then
        boot_files_build
        rm -rf "$cache/modules"
        cache_put rig "$digest" "${outputs[@]}"
    fi
    cache_close
}

boot_files_build() {
    local kernel=$scratch/kernel root=$scratch/initramfs release
    need_programs apt-get:apt xz:xz-utils zstd depmod:kmod objcopy:binutils
    release=$(debian_unpack_kernel amd64 "$kernel")
    step "preparing the rig's kernel and initramfs"
    extract_elf "$kernel/boot/vmlinuz-$release" "$scratch/vmlinux"
    # Drivers for hardware that the rig lacks would only slow depmod down.
    rm -rf "$kernel/lib/modules/$release"/kernel/{sound,drivers/{gpu,iio,infiniband,media,net/{ethernet,wireless},staging}}
    quietly depmod --basedir "$kernel" "$release"
    modules_collect "$kernel" "$release" "$root/modules" "${rig_modules[@]}"
    # Checking type information and signatures, which this drops too, takes seconds in emulation.
    find "$root/modules" -name '*.ko' -exec objcopy --remove-section=.BTF {} \;
    mv "$kernel/lib/modules/$release" "$scratch/modules"

    quietly env --chdir="$scratch" apt-get download busybox-static
    dpkg-deb --extract "$scratch"/busybox-static_*.deb "$scratch/busybox"
    install -D "$(find "$scratch/busybox" -type f -path '*/bin/busybox')" "$root/bin/busybox"
    ln -s busybox "$root/bin/sh"
    install "$here/init.sh" "$root/init"
    (cd "$root" && find . | cpio --create --format=newc --quiet) >"$scratch/initramfs.cpio"
}
