#!/bin/bash
# An agent reads from a git host freely, and its push waits for an approval. It is then rolled back
# and forked: no copy can push unasked or overspend, and the audit log tells it all.
# Usage: run.sh PADDOCK_PROGRAM [EXPORT_FILE], with the variables of `paddock env` for a local fleet.
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(realpath "$0")")
# shellcheck source-path=SCRIPTDIR
source "$here/../../deploy/lib.sh"

(($# == 1 || $# == 2)) || die "name the paddock program, such as build/bin/paddock"
need_programs git
program=$(realpath "$1")
scratch=$(mktemp -d)
export_file=${2:-$scratch/audit.jsonl}
tenant=governed-push-$SRANDOM
git_host=git.example.test
budget=16

# These run the CLI as the person who starts the agent, and as the one who reviews its requests.
ada() { PADDOCK_API_KEY=$ada_key "$program" "$@"; }
rita() { PADDOCK_API_KEY=$rita_key "$program" "$@"; }

# agent SANDBOX SCRIPT
agent() {
    printf '%s$ %s\n' "$1" "$2"
    ada sandbox exec "$1" -- bash -ec "$2" </dev/null 2>&1
}

clean_up() {
    "$program" tenant delete "$tenant" &>/dev/null || true
    [[ -z ${mock_pid:-} ]] || kill "$mock_pid"
    wait || true
    rm -rf "$scratch"
}

start_git_host() {
    git init --quiet --bare --initial-branch=main "$scratch/app.git"
    coproc mock { exec /usr/bin/python3 "$here/../mocks/git_host.py" "$scratch"; }
    mock_pid=$!
    read -r port token <&"${mock[0]}" || die "the mock git host did not start"
    url=http://$git_host:$port/app.git
}

# Loopback is closed to sandboxes, so a tenant that lasts only for this story is granted one port.
make_tenant() {
    quietly "$program" tenant create "$tenant"
    quietly "$program" policy set-grant --tenant "$tenant" \
        --open "127.0.0.1:$port" --static-host "$git_host=127.0.0.1"
    ada_key=$("$program" key create --tenant "$tenant" --name ada --owner ada 2>/dev/null)
    rita_key=$("$program" key create --tenant "$tenant" --name rita --role approver 2>/dev/null)
    quietly ada secret create GIT_TOKEN --host "$git_host" --allow-plain-http <<<"$token"
}

read_freely() {
    step "the agent clones and commits, with a budget of $budget requests"
    first=$(sed "s/:PORT/:$port/" "$here/policy.yaml" |
        ada sandbox create --policy - --budget "requests=$budget")
    agent "$first" "git clone -qc \"http.extraHeader=Authorization: Bearer \$GIT_TOKEN\" $url app"
    agent "$first" "git -C app -c user.name=Agent -c user.email=agent@example.test \
commit -qm Fix --allow-empty"
    quietly ada snapshot create "$first" --name before-push
}

# push SANDBOX BRANCH DECISION...: Rita looks at the push, and decides. The status is the push's.
push() {
    agent "$1" "git -C app push origin HEAD:refs/heads/$2" &
    local pushing=$! approval
    approval=$(rita approval wait "$1" --timeout 5m) || die "the push did not ask for an approval"
    rita approval show "$approval" | cut -c 1-160
    rita approval "${@:3}" "$approval" || die "the decision failed"
    wait "$pushing"
}

push_once() {
    step "its push waits for Rita, who approves it"
    push "$first" main approve --wait || die "the approved push failed"
}

copy() {
    step "it is rolled back to before the push, and forked"
    ada sandbox rollback "$first" --snapshot before-push
    second=$(ada sandbox fork "$first")
}

try_again() {
    local sandbox
    for sandbox in "$first" "$second"; do
        step "$sandbox has to ask again, and Rita denies it"
        if push "$sandbox" again deny --comment 'once is enough'; then
            die "a push that was denied went through"
        fi
    done
}

overspend() {
    local sandbox reading="curl -sS --fail-with-body -o answer"
    reading+=" -H \"Authorization: Bearer \$GIT_TOKEN\" $url/HEAD"
    step "both read until their one budget is spent"
    for sandbox in "$first" "$second"; do
        agent "$sandbox" "for _ in {1..$budget}; do $reading || break; done; cat answer"
    done
    ada budget show "$second"
}

# await_record SANDBOX KIND TEXT: what has happened reaches the log a moment later.
await_record() {
    local deadline=$((EPOCHSECONDS + 120))
    until [[ $(rita audit list "$1" --kind "$2" --json) == *"$3"* ]]; do
        ((EPOCHSECONDS < deadline)) || die "the log of $1 has no word of $3"
        sleep 0.2
    done
}

tell_the_story() {
    await_record "$first" egress budget
    await_record "$second" egress budget
    step "the git host got $(wc -l <"$scratch/requests") requests, and these pushes:"
    grep '^POST .*/git-receive-pack' "$scratch/requests"
    step "the audit log outlives the sandboxes, and verifies offline"
    quietly ada sandbox delete "$first" "$second"
    await_record "$second" lifecycle DeleteSandbox
    rita audit list --kind lifecycle --kind approval --kind egress | cut -c 1-160
    rita audit keys >"$scratch/keys.pem"
    rita audit export "$export_file"
    "$program" audit verify "$export_file" --keys "$scratch/keys.pem"
}

trap clean_up EXIT
start_git_host
make_tenant
read_freely
push_once
copy
try_again
overspend
tell_the_story
