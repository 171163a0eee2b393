#!/bin/sh
# Gives an image what E2B's SDKs expect of a sandbox. It runs as root, before the build's own steps.
set -eu
PATH=$PATH:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

has() {
    command -v "$1" >/dev/null
}

# missing PACKAGE_OF_SS PACKAGE_OF_PGREP: the stock ready commands use these two, and curl.
missing() {
    for each in bash:bash sudo:sudo curl:curl git:git "ss:$1" "pgrep:$2"; do
        has "${each%:*}" || printf ' %s' "${each#*:}"
    done
}

# shellcheck disable=SC2046 # each word is a package
install_missing() {
    if has apt-get; then
        apt-get -q update && DEBIAN_FRONTEND=noninteractive apt-get -q -y \
            --no-install-recommends install ca-certificates $(missing iproute2 procps)
    elif has apk; then
        apk add --no-cache ca-certificates $(missing iproute2 procps)
    elif has dnf; then
        dnf -y install ca-certificates $(missing iproute procps-ng)
    elif has pacman; then
        pacman -Sy --noconfirm --needed ca-certificates $(missing iproute2 procps-ng)
    else
        false
    fi
}

# A fleet may have no way to a mirror, and most templates do without these.
if [ -n "$(missing ss pgrep)" ] && ! install_missing; then
    echo "Warning: the image lacks these, and they could not be installed:$(missing ss pgrep)"
fi
if [ ! -x /bin/bash ]; then
    echo "E2B's SDKs run every command with /bin/bash, and the image has none" >&2
    exit 1
fi

# Where this cannot be done, the next step adds the user, with an empty home.
if has useradd && ! id user >/dev/null 2>&1; then
    useradd --create-home --shell /bin/bash --password '*' user || true
fi

# A step that runs as root starts there.
[ -d /root ] || mkdir -m 700 /root

mkdir -p /etc/sudoers.d
echo 'user ALL=(ALL:ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
chmod 440 /etc/sudoers.d/user

# Commands run in a login shell, and a distribution's profile would replace the template's PATH.
# shellcheck disable=SC2016
if [ -f /etc/profile ] && grep -q '/etc/profile\.d' /etc/profile && grep -q 'PATH=' /etc/profile; then
    profile=$(cat /etc/profile)
    printf '%s\n' 'given_path=$PATH' "$profile" >/etc/profile
    mkdir -p /etc/profile.d
    echo 'PATH=${given_path:-$PATH}; unset given_path' >/etc/profile.d/00-given-path.sh
fi
