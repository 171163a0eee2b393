#!/bin/bash
# The first task, as it runs in the sandbox. Its argument is the mock API's URL.
set -euo pipefail

# show COMMAND: prints it as if typed, and runs it.
show() {
    printf '\n$ %s\n' "$1"
    eval "$1"
}

show "python3 -c 'print(6*7)'"
show "echo \$API_TOKEN"
show "curl -sS --fail-with-body -H \"Authorization: Bearer \$API_TOKEN\" $1"
show "curl -sS http://other.example.test/"
