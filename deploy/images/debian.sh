# shellcheck shell=bash
# Debian's packages, from wherever this machine's apt gets them. Guests are Debian on any machine.

debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

runs_debian() {
    grep --quiet --line-regexp --extended-regexp 'ID="?debian"?' /etc/os-release
}

# The guests' release: the machine's own, if that is one of Debian's.
debian_codename() {
    if runs_debian; then
        sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
    else
        echo bookworm
    fi
}

# Elsewhere than on Debian, has the apt of this script and its children see Debian's packages in place of
# the machine's. They come from $PADDOCK_DEBIAN_SOURCES, a sources.list, or else from mmdebstrap's mirror.
debian_prepare_apt() {
    # shellcheck disable=SC2154 # cache.sh sets it
    local root=$scratch/apt sources=()
    if runs_debian || [[ -d $root ]]; then
        return
    fi
    need_programs mmdebstrap
    [[ -e $debian_keyring ]] || die "missing Debian's keys; run: apt-get install debian-archive-keyring"
    [[ -z ${PADDOCK_DEBIAN_SOURCES-} ]] || sources=(-)
    step "reading Debian's lists of packages"
    quietly mmdebstrap --mode=root --variant=extract --format=directory --skip=cleanup/apt/lists \
        --keyring="$debian_keyring" --aptopt="$(debian_access_settings)" \
        "$(debian_codename)" "$root" "${sources[@]}" <"${PADDOCK_DEBIAN_SOURCES:-/dev/null}"
    touch "$root/status"
    export APT_CONFIG=$root/apt.conf
    printf '%s "%s";\n' >"$APT_CONFIG" \
        Dir::Etc::SourceList "$root/etc/apt/sources.list" Dir::Etc::SourceParts "$root/etc/apt/sources.list.d" \
        Dir::State::Lists "$root/var/lib/apt/lists" Dir::State::Status "$root/status" \
        Dir::Cache "$root/var/cache/apt"
}

# Prints, as sources.list lines, Debian's own sources for this release: no third party's, no backports.
debian_sources() {
    local codename suite uri found='' options=''
    runs_debian || options="[signed-by=$debian_keyring] "
    codename=$(debian_codename)
    # shellcheck disable=SC2016 # apt expands these
    while read -r suite uri; do
        [[ $suite =~ ^$codename(-updates|-security)?$ ]] || continue
        # Debian's cloud images name their mirrors in a file, which a guest would not have.
        [[ $uri != mirror+file:* ]] || uri=$(mirror_list_head "${uri#mirror+file:}")
        [[ $uri == http://* || $uri == https://* ]] || continue
        echo "deb $options$uri $suite main"
        found=yes
    done < <(apt-get indextargets --format '$(CODENAME) $(REPO_URI)' \
        'Origin: Debian' 'Identifier: Packages' 'Component: main' | sort -u)
    [[ $found ]] || die "apt knows no Debian mirror for '$codename'; on Debian 12 or later, run: apt-get update"
}

mirror_list_head() {
    awk '/^https?:/ { print $1; exit }' "${1%/}"
}

# Prints, as apt.conf lines, what apt needs to reach those sources from here: proxies, CAs and logins.
debian_access_settings() {
    apt-config dump --no-empty Acquire::http Acquire::https
    echo 'Dir::Etc::netrc "/etc/apt/auth.conf";'
    echo 'Dir::Etc::netrcparts "/etc/apt/auth.conf.d";'
}

# debian_kernel_package FLAVOUR: prints the name of the newest kernel package, such as of cloud-amd64.
# Debian 12 has Linux 6.12 under a name of its own; from Debian 13 on, the default is new enough.
debian_kernel_package() {
    local meta package
    for meta in "linux-image-6.12-$1" "linux-image-$1"; do
        package=$(apt-cache depends "$meta" 2>/dev/null | awk '/Depends: linux-image-/ { print $2 }') || continue
        if [[ $package ]] && dpkg --compare-versions "${package#linux-image-}" ge 6.12; then
            echo "$package"
            return
        fi
    done
    die "apt has no $1 kernel of version 6.12 or later; enable Debian's security updates, then run: apt-get update"
}

# debian_unpack_kernel FLAVOUR DIR: unpacks a kernel without installing it, and prints its release.
# DIR must not exist. It gets boot/vmlinuz-RELEASE and lib/modules/RELEASE.
debian_unpack_kernel() {
    local dir=$2 package
    package=$(debian_kernel_package "$1")
    step "downloading $package"
    mkdir "$dir"
    quietly env --chdir="$dir" apt-get download "$package"
    dpkg-deb --extract "$dir"/*.deb "$dir"
    rm "$dir"/*.deb
    [[ -e $dir/lib ]] || ln -s usr/lib "$dir/lib"
    basename "$dir"/lib/modules/*
}
