# shellcheck shell=bash
# A directory of built parts, each remade only when its inputs change.
#
# A part is built in $scratch and renamed into $cache. Its stamp, the digest of its inputs, goes before
# the first rename and returns after the last, so a part that was cut short is never taken for finished.

# cache_open DIR: sets $cache and $scratch, and keeps other builders out until cache_close or exit.
cache_open() {
    mkdir -p "$1" || die "cannot create $1"
    cache=$(realpath "$1")
    scratch=$cache/.scratch
    exec {cache_lock}<"$cache"
    await_lock "$cache_lock" "$cache"
    trap cache_close EXIT
    rm -rf --one-file-system "$scratch"
    mkdir "$scratch"
}

# await_lock DESCRIPTOR DIR
await_lock() {
    flock --nonblock "$1" && return
    step "waiting for another build in $2"
    flock "$1"
}

cache_close() {
    trap - EXIT
    rm -rf --one-file-system "$scratch"
    exec {cache_lock}<&-
}

# digest_of PATH...: one digest of the contents of these files and trees, wherever they lie.
# What tools leave in a tree does not count.
digest_of() {
    local path
    for path; do
        if [[ -d $path ]]; then
            (cd "$path" && find . \( -name __pycache__ -o -name '.*_cache' -o -name node_modules \) -prune -o \
                -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum)
        else
            sha256sum <"$path"
        fi
    done | sha256sum | cut -d ' ' -f 1
}

# cache_has PART DIGEST NAME...: whether the part was built from these inputs and is still whole.
cache_has() {
    local stamp=$cache/.stamps/$1 digest=$2 name
    shift 2
    [[ -f $stamp && $(<"$stamp") == "$digest" ]] || return 1
    for name; do
        [[ -e $cache/$name ]] || return 1
    done
}

# cache_put PART DIGEST NAME...: moves the named files from $scratch to $cache. The last is absent
# while the others change, so whoever finds it finds the files that belong to it.
cache_put() {
    local stamp=$cache/.stamps/$1 digest=$2 name
    shift 2
    (cd "$scratch" && sync "$@")
    rm -f "$stamp"
    (($# == 1)) || rm -f "$cache/${!#}"
    for name; do
        mkdir -p "$(dirname "$cache/$name")"
        mv --no-target-directory "$scratch/$name" "$cache/$name"
    done
    mkdir -p "${stamp%/*}"
    echo "$digest" >"$stamp"
}
