#!/bin/bash
# Installs built programs, their default settings and their systemd units below /usr/local.
set -euo pipefail
shopt -s inherit_errexit
umask 022

here=$(dirname "$(realpath "$0")")
# shellcheck source-path=SCRIPTDIR
source "$here/lib.sh"

names=(paddock paddock-{api-gateway,scheduler,snapshot-store,credential-broker,governor,tool-gateway}
    paddock-{template-builder,image-converter,host-helper,host-worker,pager,egress-gateway,egress-proxy})
bin_dir=$(dirname "$here")/build/bin
root=''

usage() {
    cat <<END
Usage: $0 [--bin-dir DIR] [--root DIR]

Installs Paddock below /usr/local, and makes its services' accounts. It starts and restarts nothing.

  --bin-dir DIR    the built programs; default $bin_dir
  --root DIR       only writes the files, below this folder

Example:
  sudo $0
END
}

parse_arguments() {
    while (($#)); do
        case $1 in
        --bin-dir | --root)
            [[ ${2-} ]] || die "$1 needs a value"
            [[ $1 == --root ]] && root=$2 || bin_dir=$2
            shift
            ;;
        -h | --help) usage && exit ;;
        *) die "unknown argument '$1'; see --help" ;;
        esac
        shift
    done
}

check_built() {
    local name
    for name in "${names[@]}"; do
        [[ -x $bin_dir/$name ]] || die "there is no $bin_dir/$name; build Paddock first"
    done
}

# `install` makes a new file, so programs that are running are not disturbed.
install_files() {
    local prefix=$root/usr/local file
    install -D --target-directory="$prefix/bin" "${names[@]/#/$bin_dir/}"
    install -D --mode=644 --target-directory="$prefix/share/paddock/config" "$here"/config/*
    install -D --mode=644 "$here/systemd/paddock.sysusers" "$prefix/lib/sysusers.d/paddock.conf"
    for file in "$here"/systemd/*.service "$here"/systemd/*.d/*; do
        install -D --mode=644 "$file" "$prefix/lib/systemd/system/${file#"$here/systemd/"}"
    done
}

parse_arguments "$@"
check_built
if [[ $root ]]; then
    install_files
    exit
fi
need_root
need_programs systemd-sysusers:systemd
install_files
systemd-sysusers paddock.conf
[[ ! -d /run/systemd/system ]] || systemctl daemon-reload
