#!/bin/bash
# Installs the Debian packages that Paddock needs and this machine lacks.
set -euo pipefail
shopt -s inherit_errexit
PATH+=:/usr/sbin:/sbin

here=$(dirname "$(realpath "$0")")
# shellcheck source-path=SCRIPTDIR
source "$here/lib.sh"

lists=("$here/packages")
named=()
no_cluster_file=/etc/postgresql-common/createcluster.d/paddock-install.conf

usage() {
    cat <<END
Usage: $0 [--tests] [--fuzz] [PACKAGE]...

Installs whatever is missing of deploy/packages, and of those named. It starts no system-wide
PostgreSQL or NATS server, and leaves alone any that is already installed.

  --tests   deploy/test-packages too
  --fuzz    deploy/fuzz-packages too

Example:
  sudo $0
END
}

parse_arguments() {
    local argument
    for argument; do
        case $argument in
        --tests) lists+=("$here/test-packages") ;;
        --fuzz) lists+=("$here/fuzz-packages") ;;
        -h | --help) usage && exit ;;
        -*) die "unknown argument '$argument'; see --help" ;;
        *) named+=("$argument") ;;
        esac
    done
}

# Prints the lists' entries of which no alternative is installed.
missing_packages() {
    # shellcheck disable=SC2016 # dpkg-query expands these
    awk -F '|' 'NR == FNR { installed[$0]; next } { for (i = 1; i <= NF; i++) if ($i in installed) next } 1' \
        <(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p') \
        <(read_list "${lists[@]}" <(echo "${named[*]}") | sort -u)
}

# choose ENTRY: prints the first alternative that apt has, or else the last, for apt to complain about.
choose() {
    local rest=$1
    while [[ $rest == *'|'* && -z $(apt-cache madison "${rest%%|*}" 2>/dev/null) ]]; do
        rest=${rest#*|}
    done
    echo "${rest%%|*}"
}

is_missing() {
    [[ " ${missing[*]} " == *" $1 "* ]]
}

has_systemd() {
    [[ -d /run/systemd/system ]]
}

# Debian starts a server as it installs it, and NATS would then listen on every address, with no login.
hold_servers_back() {
    trap release_servers EXIT
    if is_missing postgresql; then
        install -D --mode=644 <(echo 'create_main_cluster = false') "$no_cluster_file"
    fi
    if is_missing nats-server && has_systemd; then
        quietly systemctl mask --runtime nats-server.service
    fi
}

release_servers() {
    rm -f "$no_cluster_file"
    is_missing nats-server || return 0
    if has_systemd; then
        quietly systemctl unmask --runtime nats-server.service
    fi
    # What `systemctl disable` does, but a machine may lack systemctl today and boot systemd tomorrow.
    rm -f /etc/systemd/system/*.wants/nats-server.service
}

# apt_get ARGUMENT...: a machine that has just booted may be running an apt of its own.
apt_get() {
    DEBIAN_FRONTEND=noninteractive with_install_progress \
        apt-get --yes --quiet --option DPkg::Lock::Timeout=600 "$@" </dev/null
}

parse_arguments "$@"
if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
    die "this machine has no apt; use Debian or Ubuntu, or install the equivalents of ${lists[*]}"
fi
mapfile -t missing < <(missing_packages)
((${#missing[@]})) || exit 0
((EUID == 0)) || die "installing ${missing[*]} needs root; run this with sudo"

step "installing ${missing[*]}"
apt_get update
mapfile -t missing < <(for entry in "${missing[@]}"; do choose "$entry"; done)
hold_servers_back
apt_get install --no-install-recommends --no-remove "${missing[@]}"
