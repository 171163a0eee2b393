#!/bin/bash
# Installs, builds, lints and tests. Its fleets have ports and state of their own.
set -euo pipefail
shopt -s inherit_errexit
umask 022
PATH+=:/usr/sbin:/sbin

root=$(dirname "$(dirname "$(realpath "$0")")")
# shellcheck source-path=SCRIPTDIR
source "$root/deploy/lib.sh"

all_stages=(unit contract interpreter e2e containment lint)
stages=() failed_stages=() full=()
build=$root/build
reports=$build/reports
export PADDOCK_IMAGES_DIR=$build/images

usage() {
    cat <<END
Usage: $0 [--full] [STAGE]...

Runs the named stages, by default all, on programs built with AddressSanitizer and UBSan.

  lint          clang-format, clang-tidy, ruff, mypy, tsc, shellcheck and buf
  unit          the cmocka tests
  contract      the runtimes' contract: emulated, and in a rig with nested KVM
  interpreter   the code interpreter's server and kernels, without a VM
  e2e           real fleets, through the CLI and the SDKs, in a network namespace with no route out
  containment   the guards against canaries, and the controls without the guards
  threads       the concurrent tests of e2e, on programs built with ThreadSanitizer; only if named, or with --full
  fresh         the quickstart, the package and these tests, in new Debian roots; only if named

  --full        adds the long runs

Set PADDOCK_FIRECRACKER to a Firecracker binary to run the contract on it too.

Example:
  sudo $0 unit e2e
END
}

parse_arguments() {
    local argument
    for argument; do
        case $argument in
        --full) full=(--full) ;;
        -h | --help) usage && exit ;;
        lint | unit | contract | interpreter | e2e | containment | threads | fresh) stages+=("$argument") ;;
        *) die "unknown argument '$argument'; see --help" ;;
        esac
    done
    ((${#stages[@]})) || stages=("${all_stages[@]}" ${full[0]:+threads})
}

install_python_packages() {
    local wanted=$root/tests/requirements.txt installed=$build/venv/requirements.txt
    if ! cmp --silent "$wanted" "$installed"; then
        step "installing the tests' Python packages"
        quietly /usr/bin/python3 -m venv --clear "$build/venv"
        quietly "$build/venv/bin/pip" install --requirement "$wanted"
        cp "$wanted" "$installed"
    fi
    # Each time, because installing is what generates the SDK's messages from the protos.
    quietly "$build/venv/bin/pip" install --no-deps --no-build-isolation --editable "$root/sdk/python"
    PATH=$build/venv/bin:$PATH
}

# build_programs DIR TARGET [CMAKE_OPTION]...
build_programs() {
    step "building in ${1#"$root"/}"
    quietly cmake -S "$root" -B "$1" -G Ninja "${@:3}"
    quietly cmake --build "$1" --parallel "$(nproc)" --target "$2"
}

prepare() {
    local images=("$root/deploy/images/build.sh" --out "$PADDOCK_IMAGES_DIR") downloading released=paddock-contract
    "$root/deploy/install-packages.sh" --tests
    "${images[@]}" kernel base &
    downloading=$!
    install_python_packages
    build_programs "$build/asan" all -DPADDOCK_SANITIZE=ON -DPADDOCK_TESTS=ON
    # For the rig and the long load. Not the quickstart's build, whose programs a fleet may be running.
    ((${#full[@]} == 0)) || released=all
    build_programs "$build/release" "$released" -DPADDOCK_TESTS=ON -DPADDOCK_UNIT_TESTS=OFF
    wait "$downloading"
    "${images[@]}" --agent "$build/asan/bin/paddock-guest-agent" initramfs
    rm -rf "$reports"
    mkdir "$reports"
}

# The linters use the time that the tests leave idle, and report last.
start_lint() {
    nice --adjustment=19 "$root/tests/lint.sh" "$build/asan" >"$reports/lint.log" 2>&1 &
    linting=$!
}

run_lint() {
    local status=0
    wait "$linting" || status=$?
    cat "$reports/lint.log"
    return "$status"
}

run_unit() {
    ctest --test-dir "$build/asan" --parallel "$(nproc)" --output-on-failure --output-junit "$reports/unit.xml"
}

run_contract() {
    "$root/tests/contract/run.sh" "${full[@]}"
}

run_interpreter() {
    pytest "$root/tests/interpreter" --junit-xml="$reports/interpreter.xml"
}

run_e2e() {
    pytest "$root/tests/e2e" --durations=10 --junit-xml="$reports/e2e.xml" "${full[@]}"
}

run_containment() {
    pytest "$root/tests/containment" --junit-xml="$reports/containment.xml" "${full[@]}"
}

run_threads() {
    build_programs "$build/tsan" all -DPADDOCK_SANITIZE_THREADS=ON
    PADDOCK_BIN_DIR=$build/tsan/bin pytest "$root/tests/e2e" --full -m concurrent --junit-xml="$reports/threads.xml"
}

run_fresh() {
    pytest "$root/tests/fresh" --junit-xml="$reports/fresh.xml" "${full[@]}"
}

parse_arguments "$@"
need_root
cd "$root"
prepare
[[ " ${stages[*]} " != *" lint "* ]] || start_lint
for stage in "${stages[@]}"; do
    step "$stage"
    "run_$stage" || failed_stages+=("$stage")
done
step "done"
((${#failed_stages[@]} == 0)) || echo "Failed stages: ${failed_stages[*]}"
python "$root/tests/tally.py" "$reports" "${failed_stages[@]}"
((${#failed_stages[@]} == 0))
