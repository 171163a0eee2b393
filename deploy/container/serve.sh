#!/bin/bash
# A container's main process: runs the fleet until it is told to stop. Arguments go to `paddock up`.
set -euo pipefail

checkout=$(dirname "$(realpath "$0")")/../..
state_dir=${PADDOCK_STATE_DIR:-/var/lib/paddock}

stop() {
    [[ ! ${follower-} ]] || kill "$follower"
    "$checkout/build/bin/paddock" down --state-dir "$state_dir"
}

trap stop EXIT
trap exit TERM INT
# Guest images are built here and not with the container's, because building them needs mounts.
"$checkout/deploy/quickstart.sh" --state-dir "$state_dir" -- "$@"
tail --quiet --lines=0 --follow=name "$state_dir"/logs/*.log &
follower=$!
wait
