#!/bin/bash
# Takes a fresh Debian or Ubuntu machine to a running fleet and a first task.
set -euo pipefail
shopt -s inherit_errexit
# The services run as users of their own, and must be able to read what is built here.
umask 022
PATH+=:/usr/sbin:/sbin

here=$(dirname "$(realpath "$0")")
# shellcheck source-path=SCRIPTDIR
source "$here/lib.sh"

checkout=$(dirname "$here")
build=$checkout/build
paddock=$build/bin/paddock
default_state_dir=/var/lib/paddock
state_dir=$default_state_dir
up_options=()
start=yes

usage() {
    cat <<END
Usage: $0 [--state-dir DIR] [--no-start] [-- OPTION...]

Installs the system's packages, builds Paddock and its guest images, starts a fleet on this machine and
runs a first task in it. Whatever is already done is skipped.

  --state-dir DIR   where the fleet keeps its data and images; default $default_state_dir
  --no-start        stop before the fleet starts; all that follows needs no network
  -- OPTION...      more options for \`paddock up\`

Example:
  sudo $0
END
}

parse_arguments() {
    while (($#)); do
        case $1 in
        --state-dir)
            [[ ${2-} ]] || die "$1 needs a value"
            state_dir=$(realpath --canonicalize-missing -- "$2")
            shift
            ;;
        --state-dir=*) set -- "$1" --state-dir "${1#*=}" "${@:2}" ;;
        --no-start) start='' ;;
        --) up_options=("${@:2}") && break ;;
        -h | --help) usage && exit ;;
        *) die "unknown argument '$1'; see --help" ;;
        esac
        shift
    done
}

# Found now, rather than after minutes of building.
check_state_dir() {
    local dir=$state_dir
    until [[ -e $dir ]]; do
        dir=$(dirname "$dir")
    done
    [[ -d $dir ]] || die "$dir is not a directory; choose another --state-dir"
    setpriv --reuid=nobody --regid=nogroup --clear-groups test -x "$dir" ||
        die "the services' users cannot enter $dir; choose a --state-dir outside it"
}

# The task must reach this fleet, whichever one the caller's environment names.
run_first_task() {
    local exports
    exports=$("$paddock" env --state-dir "$state_dir")
    (eval "$exports" && "$here/first-task/run.sh" "$paddock")
}

say_how_to_connect() {
    local cli option=''
    cli=$(printf %q "$(realpath --relative-base="$PWD" "$paddock")")
    [[ $state_dir == "$default_state_dir" ]] || option=$(printf ' --state-dir %q' "$state_dir")
    cat <<END

Paddock is running. To point the CLI, the Python SDK and E2B's SDKs at it:

  eval "\$(sudo $cli env$option)"
  $cli run -- uname -a

To stop it:

  sudo $cli down$option
END
}

parse_arguments "$@"
need_root
check_state_dir
"$here/install-packages.sh"
build_release "$checkout" "$build"
"$here/images/build.sh" --out "$state_dir/images" --agent "$build/bin/paddock-guest-agent"
[[ $start ]] || exit 0
step "starting the fleet"
"$paddock" up --state-dir "$state_dir" "${up_options[@]}"
run_first_task
say_how_to_connect
