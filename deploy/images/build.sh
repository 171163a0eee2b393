#!/bin/bash
# Builds what a guest boots from. See usage below, and docs/guest-images.md.
set -euo pipefail
shopt -s inherit_errexit
umask 022
PATH+=:/usr/sbin:/sbin

here=$(dirname "$(realpath "$0")")
# shellcheck source-path=SCRIPTDIR
{
    source "$here/../lib.sh"
    source "$here/cache.sh"
    source "$here/debian.sh"
    source "$here/modules.sh"
    source "$here/kernel.sh"
    source "$here/initramfs.sh"
    source "$here/base.sh"
    source "$here/layers.sh"
    source "$here/code-interpreter.sh"
}

usage() {
    cat <<END
Usage: $0 --out DIR [--agent PATH] [--force] [kernel|initramfs|base|code-interpreter]...

Builds the named parts (by default, the first three), unless their inputs are unchanged.

  --out DIR      where the images go
  --agent PATH   the static guest agent, for the initramfs
  --force        build even if nothing changed, to take up newer packages

Example:
  sudo $0 --out /var/lib/paddock/images --agent build/bin/paddock-guest-agent
END
}

out='' agent='' force='' parts=()

parse_arguments() {
    while (($#)); do
        case $1 in
        --out | --agent)
            [[ ${2-} ]] || die "$1 needs a value"
            printf -v "${1#--}" %s "$2"
            shift
            ;;
        --force) force=yes ;;
        kernel | initramfs | base | code-interpreter) parts+=("$1") ;;
        -h | --help) usage && exit ;;
        *) die "unknown argument '$1'; see --help" ;;
        esac
        shift
    done
    ((${#parts[@]})) || parts=(kernel initramfs base)
    [[ $out ]] || die "--out is required; see --help"
    if wanted initramfs; then
        [[ $agent ]] || die "the initramfs needs --agent; see --help"
        [[ -f $agent ]] || die "there is no agent at $agent; build Paddock first"
    fi
}

wanted() {
    [[ " ${parts[*]} " == *" $1 "* ]]
}

# make_part PART: PART.sh defines PART_outputs, PART_digest and PART_build, with _ for -.
make_part() {
    local part=$1 stem=${1//-/_} digest
    local -n outputs=${stem}_outputs
    digest=$("${stem}_digest")
    if ! { [[ $force ]] && wanted "$part"; } && cache_has "$part" "$digest" "${outputs[@]}"; then
        step "$part: up to date"
        return
    fi
    step "$part: building"
    [[ $part == initramfs ]] || debian_prepare_apt
    "${stem}_build"
    cache_put "$part" "$digest" "${outputs[@]}"
    step "$part: done"
}

parse_arguments "$@"
need_root
[[ $HOSTTYPE == x86_64 ]] || die "guest images exist for x86-64 only, and this machine is $HOSTTYPE"
need_programs apt-get:apt
cache_open "$out"
if wanted kernel || wanted initramfs; then make_part kernel; fi
if wanted initramfs; then make_part initramfs; fi
if wanted base || wanted code-interpreter; then make_part base; fi
if wanted code-interpreter; then make_part code-interpreter; fi
