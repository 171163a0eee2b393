#!/bin/bash
# Runs every linter, and fails if any complains. tests/run.sh installs what it needs.
# Usage: tests/lint.sh BUILD_DIR, where that build has the tests and has been built.
set -euo pipefail
shopt -s inherit_errexit

root=$(dirname "$(dirname "$(realpath "$0")")")
# shellcheck source-path=SCRIPTDIR
source "$root/deploy/lib.sh"

(($# == 1)) || die "name a build folder, such as build/asan"
build=$(realpath "$1")
tools=$root/build/tools
cd "$root"

# sources PATTERN: the project's own files, with a NUL after each.
sources() {
    find . \( -name build -o -name .git \) -prune -o -type f -name "$1" -print0
}

lint_clang_format() {
    sources '*.[ch]' | xargs -0 clang-format --dry-run --Werror
}

lint_clang_tidy() {
    sources '*.c' | xargs -0 --max-args=4 --max-procs="$(nproc)" \
        clang-tidy -p "$build" --quiet --extra-arg=-fno-caret-diagnostics
}

lint_ruff() {
    ruff check --quiet . && ruff format --quiet --check .
}

lint_mypy() {
    mypy --strict --no-error-summary sdk/python/src/paddock sdk/python/{setup,generate}.py tests/tally.py \
        deploy/first-task/mock_api.py services/code-interpreter/paddock_{interpreter,results} \
        tests/interpreter/benchmark.py examples/*/*.py deploy/images/base/files/usr/local/lib/*.py
}

lint_tsc() {
    tsc --project "$build/console"
}

lint_shellcheck() {
    sources '*.sh' | xargs -0 shellcheck --external-sources .ci/run services/code-interpreter/start \
        deploy/debian/{postinst,prerm,postrm}
}

# have_tool PROGRAM: Debian does not package it, so it comes from conda-forge where it can.
have_tool() {
    [[ -x $tools/$1/bin/$1 ]] && return
    if ! command -v micromamba >/dev/null; then
        echo "skipped: $1 comes from conda-forge, and there is no micromamba here"
        return 1
    fi
    quietly micromamba create --yes --prefix "$tools/$1" --channel conda-forge "$1"
}

lint_buf() {
    ! have_tool buf || "$tools/buf/bin/buf" lint proto
}

complaints=()
for linter in clang_format ruff mypy tsc shellcheck buf clang_tidy; do
    step "  ${linter/_/-}"
    "lint_$linter" || complaints+=("${linter/_/-}")
done
((${#complaints[@]} == 0)) || die "see the complaints of ${complaints[*]}"
