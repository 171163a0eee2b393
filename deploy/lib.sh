# shellcheck shell=bash
# What Paddock's scripts share. Progress and errors go to standard error.

# A script that another one runs keeps counting from the first one's start.
export PADDOCK_SCRIPT_START=${PADDOCK_SCRIPT_START:-$EPOCHSECONDS}

# step MESSAGE: says what starts now, and how long the script has run.
step() {
    printf '[%3ds] %s\n' "$((EPOCHSECONDS - PADDOCK_SCRIPT_START))" "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

need_root() {
    ((EUID == 0)) || die "this needs root; run it with sudo"
}

# need_programs PROGRAM[:DEBIAN_PACKAGE]...: names everything that is missing at once.
need_programs() {
    local entry programs=() packages=()
    for entry; do
        command -v "${entry%%:*}" >/dev/null && continue
        programs+=("${entry%%:*}")
        packages+=("${entry##*:}")
    done
    ((${#programs[@]} == 0)) || die "missing ${programs[*]}; run: apt-get install ${packages[*]}"
}

# quietly PROGRAM [ARGUMENT]...: shows the program's last words only if it fails, and then exits.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    tail -n 30 <<<"$output" >&2
    die "$1 failed"
}

# build_release CHECKOUT BUILD_DIR
build_release() {
    step "building Paddock"
    [[ -f $2/build.ninja || -f $2/Makefile ]] || quietly cmake -S "$1" -B "$2" -G Ninja
    cmake --build "$2" --parallel "$(nproc)" >&2 || die "the build failed"
}

# read_list FILE...: prints the words of these files one to a line, without their comments.
read_list() {
    awk '{ sub(/#.*/, ""); gsub(/\r/, ""); for (i = 1; i <= NF; i++) print $i }' "$@"
}

# with_install_progress PROGRAM [ARGUMENT]...: like quietly, but counts the packages that dpkg handles.
with_install_progress() {
    local output
    output=$("$@" 2>&1 | count_packages) && return
    tail -n 30 <<<"$output" >&2
    die "$1 failed"
}

# Passes its input on, and reports every fiftieth package.
count_packages() {
    local line unpacked=0 configured=0
    while IFS= read -r line; do
        printf '%s\n' "$line"
        case $line in
        Unpacking*) ((++unpacked % 50)) || step "  $unpacked packages unpacked" ;;
        "Setting up"*) ((++configured % 50)) || step "  $configured packages set up" ;;
        esac
    done
}
