#!/bin/bash
# Runs a command in an emulated machine that has KVM, so that KVM code paths are tested on any machine.
set -euo pipefail
shopt -s inherit_errexit
PATH+=:/usr/sbin:/sbin

here=$(dirname "$(realpath "$0")")
images=$here/../../deploy/images
# shellcheck source-path=SCRIPTDIR
{
    source "$here/../../deploy/lib.sh"
    source "$here/../../deploy/images/cache.sh"
    source "$here/../../deploy/images/debian.sh"
    source "$here/../../deploy/images/modules.sh"
    source "$here/../../deploy/images/kernel.sh"
    source "$here/boot-files.sh"
    source "$here/machine.sh"
}

cache_dir=${PADDOCK_RIG_CACHE:-/var/cache/paddock/rig}
memory=4096 timeout=900 console='' shares=() command=()

usage() {
    cat <<END
Usage: $0 [OPTION]... -- COMMAND [ARGUMENT]...

Runs COMMAND as root, in this directory, with PATH and the PADDOCK_* variables, in a machine with nested
KVM and no network. It sees this machine's files, but what it writes is thrown away. /scratch is an
empty ext4 file system. The exit code is COMMAND's, 124 if time ran out, or 125 if the machine died or froze.

  --share DIR        let writes under DIR reach this machine; may be repeated
  --timeout SECONDS  default $timeout
  --memory MIB       default $memory
  --console FILE     keep the kernel's messages
  --cache DIR        where the kernel is kept; default \$PADDOCK_RIG_CACHE or /var/cache/paddock/rig

Example:
  sudo $0 -- ls -l /dev/kvm
END
}

parse_arguments() {
    while (($#)); do
        case $1 in
        --) command=("${@:2}") && break ;;
        -h | --help) usage && exit ;;
        --share | --timeout | --memory | --console | --cache) set_option "$1" "${2-}" ;;
        *) die "unknown argument '$1'; the command goes after --" ;;
        esac
        shift 2
    done
    ((${#command[@]})) || die "no command; see --help"
}

set_option() {
    [[ $2 ]] || die "$1 needs a value"
    case $1 in
    --share)
        [[ -d $2 ]] || die "cannot share $2: not a directory"
        shares+=("$(realpath "$2")")
        ;;
    --console) console=$2 ;;
    --cache) cache_dir=$2 ;;
    *)
        [[ $2 =~ ^[1-9][0-9]*$ ]] || die "$1 needs a positive whole number, not '$2'"
        printf -v "${1#--}" %s "$2"
        ;;
    esac
}

# Prints the settings that supervise.sh reads inside the machine.
describe_job() {
    local name environment=("PATH=$PATH" HOME=/root LANG=C.UTF-8)
    for name in $(compgen -e PADDOCK_); do
        environment+=("$name=${!name}")
    done
    local directory=$PWD modules=$cache/modules
    declare -p command environment directory shares modules
}

clean_up() {
    machine_stop
    rm -rf "$work"
}

parse_arguments "$@"
need_root
need_programs qemu-system-x86_64:qemu-system-x86 mke2fs:e2fsprogs cpio
boot_files_prepare "$cache_dir"

work=$(mktemp --directory "$cache/run.XXXXXX")
trap clean_up EXIT
describe_job >"$work/job"
machine_run
