#!/bin/bash
# Runs a task that uses a credential which it never holds, and is refused another host.
# Usage: run.sh PADDOCK_PROGRAM, with an operator's PADDOCK_URL and PADDOCK_API_KEY for a local fleet.
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(realpath "$0")")
# shellcheck source-path=SCRIPTDIR
source "$here/../lib.sh"

(($# == 1)) || die "name the paddock program, such as build/bin/paddock"
paddock=$1
api_host=api.example.test
tenant=first-task-$SRANDOM

start_mock() {
    coproc mock { exec /usr/bin/python3 "$here/mock_api.py"; }
    mock_pid=$!
    read -r port token <&"${mock[0]}" || die "the mock API did not start"
}

# Loopback is closed to sandboxes, so a tenant that lasts only for this task is granted one port.
make_tenant() {
    quietly "$paddock" tenant create "$tenant"
    trap clean_up EXIT
    quietly "$paddock" policy set-grant --tenant "$tenant" \
        --open "127.0.0.1:$port" --static-host "$api_host=127.0.0.1"
    key=$("$paddock" key create --tenant "$tenant" --role admin 2>/dev/null) ||
        die "cannot make a key for the tenant $tenant"
}

clean_up() {
    quietly "$paddock" tenant delete "$tenant"
    kill "$mock_pid"
    wait "$mock_pid" || true
}

run_task() {
    local allowed=$api_host:$port
    PADDOCK_API_KEY=$key quietly "$paddock" secret create API_TOKEN --host "$api_host" \
        --allow-plain-http <<<"$token"
    step "running a first task: paddock run --allow $allowed --secret API_TOKEN"
    PADDOCK_API_KEY=$key "$paddock" run --allow "$allowed" --secret API_TOKEN -- \
        bash -c "$(<"$here/task.sh")" task "http://$allowed/" </dev/null
}

start_mock
make_tenant
run_task
