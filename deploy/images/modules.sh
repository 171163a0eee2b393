# shellcheck shell=bash
# The modules of a kernel that is unpacked under ROOT.

# modules_load_order ROOT RELEASE MODULE...: prints the files of these modules, each after those it needs.
# Accelerated checksums are left out: they are optional, and refuse to load on some CPUs.
modules_load_order() {
    local root=$1 release=$2
    shift 2
    modprobe --config /dev/null --dirname "$root" --set-version "$release" --show-depends --all "$@" |
        awk '$1 == "insmod" && !/\/arch\/x86\/crypto\// { sub(/^insmod /, ""); sub(/ +$/, ""); if (!seen[$0]++) print }'
}

# modules_collect ROOT RELEASE DIR MODULE...: fills DIR for an init that has no modprobe, with
# uncompressed modules and a file `order` that names them in load order.
modules_collect() {
    local root=$1 release=$2 dir=$3 files file name
    shift 3
    files=$(modules_load_order "$root" "$release" "$@")
    mkdir -p "$dir"
    while read -r file; do
        name=$(basename "$file" .xz)
        xz --decompress --stdout --force "$file" >"$dir/$name"
        echo "$name"
    done <<<"$files" >"$dir/order"
}
