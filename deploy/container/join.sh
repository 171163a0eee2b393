#!/bin/bash
# Has Compose's host join its fleet, with a token that is made for it and used at once.
set -euo pipefail

state_dir=/var/lib/paddock-host
if [[ -f $state_dir/fleet.json ]]; then
    [[ $(<"$state_dir/join/ca.crt") != "$(</etc/paddock/services/scheduler/ca.crt)" ]] || exit 0
    echo "$state_dir holds a host of another fleet; docs/deployment.md says how to remove it" >&2
    exit 1
fi
# No name can be used twice, and a restored fleet remembers that of its earlier host.
PADDOCK_API_KEY=$(</etc/paddock/secrets/operator.key) paddock host create-token |
    paddock host join --no-start --state-dir "$state_dir" --name "compose-$SRANDOM" \
        --worker-user paddock-worker --egress-user paddock-egress -
