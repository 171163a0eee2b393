#!/bin/bash
# root.sh make RELEASE DIR     installs a minimal Debian, with a user who may use sudo
# root.sh enter DIR SCRIPT     runs a script there as that user, with mounts and pids of its own
set -euo pipefail
shopt -s inherit_errexit
PATH+=:/usr/sbin:/sbin

self=$(realpath "$0")
# shellcheck source-path=SCRIPTDIR
{
    source "${self%/*}/../../deploy/lib.sh"
    source "${self%/*}/../../deploy/images/debian.sh"
}
# Without that variable, a package such as procps would apply its settings to the kernel that we share.
isolated=(env container=fresh unshare --mount --pid --fork --kill-child)

# It gets this machine's ways to its mirrors, and like an installed system, no lists of packages.
make_root() {
    local release=$1 root=$2 file
    debian_sources | sed "s/ $(debian_codename)/ $release/" |
        quietly "${isolated[@]}" --mount-proc mmdebstrap --mode=root --variant=minbase --include=sudo \
            --aptopt="$(debian_access_settings)" "$release" "$root" -
    for file in /etc/{hosts,pip.conf} /usr/local/share/ca-certificates; do
        [[ ! -e $file ]] || cp --recursive --dereference --parents "$file" "$root"
    done
    chroot "$root" useradd --create-home --shell /bin/bash user
    chmod 700 "$root/home/user"
    echo 'user ALL=(ALL) NOPASSWD: ALL' >"$root/etc/sudoers.d/user"
    echo "127.0.0.1 $HOSTNAME" >>"$root/etc/hosts"
}

# Not chroot: the host-helper makes roots of its own, which needs a real one.
become_root() {
    local root=$1
    mount --bind "$root" "$root"
    mount -t proc proc "$root/proc"
    mount --rbind /sys "$root/sys"
    mount --rbind /dev "$root/dev"
    # All fleets of a machine agree on their VMMs' users there.
    mkdir -p /run/paddock-uids "$root/run/paddock-uids"
    mount --bind /run/paddock-uids "$root/run/paddock-uids"
    cd "$root"
    pivot_root . mnt
    hash -r
    umount --lazy /mnt
    cd /
    mount --make-rshared /
}

case ${1-} in
make) make_root "$2" "$3" ;;
enter) exec "${isolated[@]}" "$self" inside "$2" "$3" ;;
inside)
    become_root "$2"
    # This shell stays, as the init that collects orphans.
    setpriv --reuid=user --regid=user --init-groups --reset-env bash -ec "cd; $3" </dev/null
    exit
    ;;
*) die "see this script's first lines" ;;
esac
