#!/bin/bash
# Has Compose's host join its fleet, with a token that is made for it and used at once.
set -euo pipefail

state_dir=/var/lib/paddock-host
[[ ! -f $state_dir/fleet.json ]] || exit 0
PADDOCK_API_KEY=$(</etc/paddock/secrets/operator.key) paddock host token |
    paddock host join --no-start --state-dir "$state_dir" --name compose \
        --worker-user paddock-worker --egress-user paddock-egress -
