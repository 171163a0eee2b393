# shellcheck shell=bash
# Read once by a bash kernel, whose standard input is a socket to the server. Argument: its folder.

readonly __folder=$1
unset HISTFILE MAILCHECK TMOUT
# Prompts go nowhere, whatever a cell makes of them. Only cells get the real streams.
# shellcheck disable=SC2034 # the server's lines use them
exec {__stdout}>&1 {__stderr}>&2 &>/dev/null

# __begin CLONED: catches up with the sandbox, and reads the cell's values.
__begin() {
    local __change
    while IFS= read -r -d '' __change; do
        # Unset first, since the value of an integer variable would be evaluated.
        unset -v "${__change%%=*}"
        [[ $__change != *=* ]] || export "${__change?}"
    done <"$__folder/changes"
    (($1 == 0)) || RANDOM=$SRANDOM
    # shellcheck disable=SC2034 # the server's lines use it
    mapfile -d '' __values <"$__folder/values"
    trap - INT
}

# Replies with the cell's status.
__end() {
    local __status=$?
    trap '' INT
    # Or a failure in any later cell would end the shell.
    set +o errexit
    builtin echo "$__status" >&0
}

readonly -f __begin __end
__end
