# shellcheck shell=bash
# Progress and errors for Paddock's scripts. Both go to standard error.

# step MESSAGE: says what starts now, and how long the script has run.
step() {
    printf '[%3ds] %s\n' "$SECONDS" "$*" >&2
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
