# shellcheck shell=bash disable=SC2154 # build.sh sets $here, and cache.sh $scratch
# The base template: a Debian root with everyday tools, on an ext4 disk that a guest can grow.

# shellcheck disable=SC2034 # read by build.sh
base_outputs=(templates/base/disk.raw templates/base/template.json)

base_digest() {
    digest_of "$here/base.sh" "$here/base" <(debian_codename)
}

base_build() {
    local root=$scratch/root template=$scratch/templates/base uuid
    need_programs mmdebstrap mke2fs:e2fsprogs
    install_debian "$root"
    step "writing the disk"
    uuid=$(</proc/sys/kernel/random/uuid)
    mkdir -p "$template"
    make_disk "$root" "$template/disk.raw" "$uuid"
    # No two builds give the same bytes, so the file system's UUID names this one as well as hashing it would.
    sed "s/@DIGEST@/$(digest_of <(echo "$uuid"))/" "$here/base/template.json.in" >"$template/template.json"
}

install_debian() {
    local root=$1 packages
    packages=$(read_list "$here/base/packages" | xargs)
    debian_sources >"$scratch/sources.list"
    debian_access_settings >"$scratch/apt.conf"
    step "installing Debian's packages, which takes a few minutes"
    # shellcheck disable=SC2016 # mmdebstrap expands the hooks
    RECIPE=$here/base with_install_progress isolated_mmdebstrap \
        --mode=root --variant=minbase --format=directory --verbose --include="$packages" \
        --aptopt="$scratch/apt.conf" --dpkgopt="$here/base/dpkg.cfg" \
        --customize-hook='"$RECIPE/customize.sh" "$1"' \
        "$(debian_codename)" "$root" - <"$scratch/sources.list"
}

# In namespaces of its own, so that neither a mount nor a process outlasts it. The build of a
# container's image may make none, and is such a place already.
isolated_mmdebstrap() {
    local isolation=(unshare --mount --pid --fork --kill-child --mount-proc)
    "${isolation[@]}" true 2>/dev/null || isolation=()
    "${isolation[@]}" mmdebstrap "$@"
}

# make_disk ROOT FILE UUID
# The journal and the inode ratio cannot change later, so they suit the grown disk, not this small one.
# With meta_bg, growing needs no reserved blocks. The features are spelled out to be the same on any host.
make_disk() {
    local features=none,has_journal,ext_attr,dir_index,filetype,meta_bg,extent,64bit,flex_bg
    features+=,sparse_super,large_file,huge_file,dir_nlink,extra_isize,metadata_csum
    local journal_mib=64 group_mib=128 content_mib size_mib
    content_mib=$(du --summarize --block-size=1M "$1" | cut -f 1)
    size_mib=$((content_mib * 105 / 100 + journal_mib + 32))
    # Whole block groups, or mke2fs would give each of them fewer inodes.
    size_mib=$(((size_mib + group_mib - 1) / group_mib * group_mib))
    truncate --size "${size_mib}M" "$2"
    quietly mke2fs -t ext4 -T default -O "$features" -b 4096 -I 256 -i 16384 -m 1 -J "size=$journal_mib" \
        -E lazy_journal_init=1,root_owner=0:0 -U "$3" -L paddock -d "$1" "$2"
}
