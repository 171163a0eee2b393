#!/bin/bash
# Builds a .deb for the release that this machine runs.
set -euo pipefail
shopt -s inherit_errexit
umask 022
PATH+=:/usr/sbin:/sbin

here=$(dirname "$(realpath "$0")")
# shellcheck source-path=SCRIPTDIR
source "$here/lib.sh"

checkout=$(dirname "$here")
build=$checkout/build
images=$build/images
out=$build

usage() {
    cat <<END
Usage: $0 [--images DIR] [--out DIR]

Installs the system's packages, builds Paddock and its guest images, and packs them. Whatever is
already done is skipped. It prints the package's path.

  --images DIR   where the guest images are built; all stock templates there are packed.
                 Default: $images
  --out DIR      where the package goes; default $out

Example:
  sudo apt install "\$(sudo $0)"
END
}

parse_arguments() {
    while (($#)); do
        case $1 in
        --images | --out)
            [[ ${2-} ]] || die "$1 needs a value"
            printf -v "${1#--}" %s "$(realpath --canonicalize-missing -- "$2")"
            shift
            ;;
        --images=* | --out=*) set -- "$1" "${1%%=*}" "${1#*=}" "${@:2}" ;;
        -h | --help) usage && exit ;;
        *) die "unknown argument '$1'; see --help" ;;
        esac
        shift
    done
}

stage_programs() {
    DESTDIR=$root quietly cmake --install "$build" --prefix /usr --strip
    gzip --best --no-name "$root/usr/share/man/man1/paddock.1"
    install -D --mode=644 "$here/debian/paddock.preset" "$root/usr/lib/systemd/system-preset/80-paddock.preset"
}

stage_notices() {
    local docs=$root/usr/share/doc/paddock package
    install --mode=644 "$here/debian/copyright" "$docs"
    for package in node-xterm node-llhttp libc6-dev libuv1-dev libjansson-dev libprotobuf-c-dev; do
        [[ ! -e /usr/share/doc/$package/copyright ]] ||
            install -D --mode=644 "/usr/share/doc/$package/copyright" "$docs/licenses/$package"
    done
}

stage_images() {
    local target=$root/usr/share/paddock/images
    local parts=("$images"/{vmlinux,kernel-release,modules.erofs,initramfs.cpio,templates})
    mkdir "$target"
    cp --recursive --dereference --link "${parts[@]}" "$target" 2>/dev/null ||
        cp --recursive --dereference --remove-destination "${parts[@]}" "$target"
}

# As in 0.1.0~debian12, since the libraries that it needs are those of one release.
version() {
    local release
    # shellcheck source=/dev/null
    release=$(source /etc/os-release && echo "$ID${VERSION_ID-}")
    echo "$("$build/bin/paddock" --version | cut -d ' ' -f 2)~$release"
}

# dpkg-shlibdeps wants to be in a source package.
libraries() {
    install -D /dev/null "$scratch/debian/control"
    quietly env --chdir="$scratch" dpkg-shlibdeps "$root"/usr/bin/*
    sed -n 's/^shlibs:Depends=//p' "$scratch/debian/substvars"
}

stage_control() {
    local control=$root/DEBIAN version libraries size
    version=$(version)
    libraries=$(libraries)
    size=$(du --summarize --apparent-size --block-size=1K "$root" | cut -f 1)
    install -D --target-directory="$control" "$here"/debian/{postinst,prerm,postrm}
    sed "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/; s/@SIZE@/$size/
        s/@LIBRARIES@/$libraries/" "$here/debian/control" >"$control/control"
    (cd "$root" && find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum) >"$control/md5sums"
}

pack() {
    local built
    mkdir -p "$scratch/out" "$out"
    quietly dpkg-deb --root-owner-group -Zzstd -z6 --build "$root" "$scratch/out"
    built=$(basename "$scratch"/out/*.deb)
    mv "$scratch/out/$built" "$out"
    echo "$out/$built"
}

parse_arguments "$@"
need_root
"$here/install-packages.sh" dpkg-dev
build_release "$checkout" "$build"
"$here/images/build.sh" --out "$images" --agent "$build/bin/paddock-guest-agent"
step "packing"
scratch=$(mktemp --directory "$build/package.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
root=$scratch/root
stage_programs
stage_notices
stage_images
stage_control
pack
