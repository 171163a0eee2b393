#!/bin/bash
# Builds the template code-interpreter-v1, and has the fleet on this machine offer it.
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(realpath "$0")")
# shellcheck source-path=SCRIPTDIR
source "$here/lib.sh"

template=code-interpreter-v1
paddock=${PADDOCK_BIN_DIR:-$here/../build/bin}/paddock
state_dir=${PADDOCK_STATE_DIR:-/var/lib/paddock}
build_options=()
# Heartbeats, which tell of the new template, come every 2 seconds.
max_unknown_tries=30

usage() {
    cat <<END
Usage: $0 [--state-dir DIR] [--force]

Builds the template $template into the images of the running fleet, and waits until its
sandboxes start at once. Whatever is already done is skipped.

  --state-dir DIR   where the fleet keeps its data; default $state_dir
  --force           build even if nothing changed, to take up newer packages

Example:
  sudo $0
END
}

parse_arguments() {
    while (($#)); do
        case $1 in
        --state-dir)
            [[ ${2-} ]] || die "$1 needs a value"
            state_dir=$2
            shift
            ;;
        --state-dir=*) set -- "$1" --state-dir "${1#*=}" "${@:2}" ;;
        --force) build_options+=(--force) ;;
        -h | --help) usage && exit ;;
        *) die "unknown argument '$1'; see --help" ;;
        esac
        shift
    done
}

# json_member NAME...: prints that member of the JSON on standard input.
json_member() {
    /usr/bin/python3 -c '
import functools, json, sys
print(functools.reduce(dict.get, sys.argv[1:], json.load(sys.stdin)) or "")' "$@"
}

# Prints the id of a new sandbox, which goes by itself if this script is cut short.
create_sandbox() {
    local answer unknown_tries=0
    until answer=$("$paddock" sandbox create --json --template "$template" --timeout 1h 2>&1); do
        case $(json_member error reason <<<"$answer") in
        TEMPLATE_STARTING) step "  still starting" ;;
        TEMPLATE_NOT_FOUND)
            ((++unknown_tries < max_unknown_tries)) || die "no host has taken the template up; see its worker's log"
            sleep 1
            ;;
        *) die "$(json_member error message <<<"$answer")" ;;
        esac
    done
    json_member sandbox id <<<"$answer"
}

parse_arguments "$@"
need_root
[[ -x $paddock ]] || die "Paddock is not built; run: sudo $here/quickstart.sh"
status=$("$paddock" status --json --state-dir "$state_dir" 2>/dev/null) ||
    die "no fleet runs in $state_dir; start one with 'paddock up', or name another with --state-dir"
exports=$("$paddock" env --state-dir "$state_dir")
eval "$exports"

"$here/images/build.sh" --out "$(json_member imagesDir <<<"$status")" "${build_options[@]}" code-interpreter
step "starting its server for the memory snapshot, which takes minutes in emulation"
sandbox=$(create_sandbox)
trap 'quietly "$paddock" sandbox delete --purge "$sandbox"' EXIT
step "storing that snapshot, so that the first pause or fork need not"
quietly "$paddock" sandbox pause "$sandbox"
step "$template is ready"
