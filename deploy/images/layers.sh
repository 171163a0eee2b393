# shellcheck shell=bash disable=SC2154 # build.sh sets $here and $force, and cache.sh $cache and $scratch
# Disks that are made from other disks, one step at a time.
#
# A layer is the whole disk after a step, kept in $cache/.layers under the digest of all that led to it.
# That folder may be a link to one that several caches share.

# layer_apply FROM TO SCRIPT: TO becomes a copy of the disk FROM, as SCRIPT leaves it. See in-disk.sh.
layer_apply() {
    local work
    work=$(mktemp --directory --tmpdir="$scratch")
    cp --reflink=auto --sparse=auto "$1" "$2"
    # In namespaces of its own, so that neither a mount nor a process outlasts it.
    unshare --mount --pid --fork --kill-child --mount-proc "$here/in-disk.sh" "$2" "$work" "$3"
}

# layer_get NAME DIGEST FROM SCRIPT: prints the path of that layer, which it makes unless it exists.
layer_get() {
    local name=$1 folder=$cache/.layers lock
    local layer=$folder/$name.$2.raw partial=$folder/partial
    mkdir -p "$folder"
    if [[ $force || ! -f $layer ]]; then
        exec {lock}<"$folder"
        await_lock "$lock" "$folder"
    fi
    if [[ $force || ! -f $layer ]]; then
        step "layer $name: building"
        layer_apply "$3" "$partial" "$4" >&2
        sync "$partial"
        mv "$partial" "$layer"
        find "$folder/" -name "$name.*.raw" -mtime +0 -delete
    else
        step "layer $name: up to date"
        touch "$layer"
    fi
    echo "$layer"
}
