# shellcheck shell=bash disable=SC2154 # build.sh sets $here and $agent, and cache.sh $cache and $scratch
# The initramfs: the guest agent as /init, and the modules it loads to reach its devices.

# shellcheck disable=SC2034 # read by build.sh
initramfs_outputs=(initramfs.cpio)

initramfs_digest() {
    digest_of "$here/initramfs.sh" "$agent" "$cache/.boot-modules.tar"
}

initramfs_build() {
    local root=$scratch/initramfs
    need_programs cpio readelf:binutils strip:binutils
    check_static "$agent"
    mkdir "$root"
    tar -C "$root" -xf "$cache/.boot-modules.tar"
    # Whatever is in here takes up memory in every guest.
    strip -o "$root/init" "$agent"
    chmod 755 "$root/init"
    # No times or inode numbers: the same agent and kernel give the same bytes on every host.
    find "$root" -exec touch --date=@0 {} +
    (cd "$root" && find . -mindepth 1 -printf '%P\n' | LC_ALL=C sort |
        cpio --create --format=newc --owner=0:0 --reproducible --quiet) >"$scratch/initramfs.cpio"
}

check_static() {
    local headers
    headers=$(readelf --program-headers "$1" 2>/dev/null) || die "the agent $1 is not an ELF program"
    [[ $headers != *INTERP* ]] || die "the agent $1 needs shared libraries, which an initramfs lacks; link it with -static"
}
