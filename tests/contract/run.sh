#!/bin/bash
# Runs the runtimes' contract suite on each runtime. Those that need KVM run in the rig if this machine has none.
set -euo pipefail
shopt -s inherit_errexit
umask 022
PATH+=:/usr/sbin:/sbin

here=$(dirname "$(realpath "$0")")
root=$(dirname "$(dirname "$here")")
# shellcheck source-path=SCRIPTDIR
{
    source "$root/deploy/lib.sh"
    source "$here/small-images.sh"
}

all_runtimes=(qemu-emulated qemu-kvm firecracker)
runtimes=() failed=() full=''
images=${PADDOCK_IMAGES_DIR:-$root/build/images}
reports=$root/build/reports
rig_died=125
suite=$root/build/asan/bin/paddock-contract
# The sanitizers would make the rig, which is slow already, several times slower.
rig_suite=$root/build/release/bin/paddock-contract

usage() {
    cat <<END
Usage: $0 [--full] [RUNTIME]...

Runs the contract suite on the named runtimes, by default ${all_runtimes[*]}.
It uses the programs and images that tests/run.sh builds.

  --full   runs every test in the rig too, and not only the core ones

Firecracker is skipped unless PADDOCK_FIRECRACKER names its binary.

Example:
  sudo PADDOCK_FIRECRACKER=/usr/local/bin/firecracker $0 firecracker
END
}

parse_arguments() {
    local argument
    for argument; do
        case $argument in
        --full) full=yes ;;
        -h | --help) usage && exit ;;
        qemu-emulated | qemu-kvm | firecracker) runtimes+=("$argument") ;;
        *) die "unknown argument '$argument'; see --help" ;;
        esac
    done
    ((${#runtimes[@]})) || runtimes=("${all_runtimes[@]}")
}

need_built() {
    [[ -e $1 ]] || die "there is no $1; tests/run.sh builds it"
}

has_kvm() {
    [[ -c /dev/kvm ]] && grep --quiet --word-regexp --extended-regexp 'vmx|svm' /proc/cpuinfo
}

# without_kvm COMMAND...: QEMU emulates only where it finds no KVM that works.
without_kvm() {
    unshare --mount sh -c '{ test ! -e /dev/kvm || mount --bind /dev/null /dev/kvm; } && exec "$@"' sh "$@"
}

# run_on_kvm qemu|firecracker
run_on_kvm() {
    # The memory is more than the largest guest's, or the rig's kernel would refuse to map that.
    local timeout=5400 memory=5120 selection=()
    if has_kvm; then
        need_built "$suite"
        "$suite" --images "$images" --runtime "$1"
        return
    fi
    need_built "$rig_suite"
    [[ $full ]] || timeout=900 memory=4096 selection=(--core)
    "$root/tests/rig/run.sh" --timeout "$timeout" --memory "$memory" -- \
        "$rig_suite" --images "$work/images" --scratch /scratch --runtime "$1" "${selection[@]}"
}

# Prints what cmocka does, or a skip in the same form.
run_suite() {
    case $1 in
    qemu-emulated) need_built "$suite" && without_kvm "$suite" --images "$images" --runtime qemu ;;
    qemu-kvm) run_on_kvm qemu ;;
    firecracker)
        if [[ ${PADDOCK_FIRECRACKER-} ]]; then
            run_on_kvm firecracker
        else
            echo "[  SKIPPED ] firecracker: PADDOCK_FIRECRACKER names no binary; see docs/firecracker.md"
        fi
        ;;
    esac
}

# Turns cmocka's output into JUnit, up to its summary, which names the failures again.
junit() {
    awk -v suite="contract-$1" '
        function report(name, mark) { printf "<testcase name=\"%s\">%s</testcase>\n", name, mark }
        BEGIN { printf "<testsuite name=\"%s\">\n", suite }
        /^\[=+\] .* run\.$/ { exit }
        /^\[ +OK \]/ { report($4, "") }
        /^\[ +FAILED +\]/ { report($4, "<failure/>") }
        /^\[ +SKIPPED \]/ { report($4, "<skipped/>") }
        END { print "</testsuite>" }'
}

# The suite says which runtime it got, which need not be the one that was meant.
check_runtime() {
    local log=$work/$1.log status=0
    step "the contract on $1"
    run_suite "$1" 2>&1 | tee "$log" || status=$?
    if ((status == rig_died)) && ! grep --quiet --fixed-strings '[  FAILED  ]' "$log"; then
        step "the emulator failed, and no test had: once more"
        status=0
        run_suite "$1" 2>&1 | tee "$log" || status=$?
    fi
    junit "$1" <"$log" >"$reports/contract-$1.xml"
    ((status == 0)) && grep --quiet --extended-regexp "^runtime: $1 |^\[  SKIPPED \] $1:" "$log"
}

parse_arguments "$@"
need_root
need_built "$images/initramfs.cpio"
mkdir -p "$reports"
work=$(mktemp --directory --tmpdir=/var/tmp paddock-contract.XXXXXX)
trap 'rm -rf "$work"' EXIT
has_kvm || make_small_images "$(realpath "$images")" "$work/images"
for runtime in "${runtimes[@]}"; do
    check_runtime "$runtime" || failed+=("$runtime")
done
((${#failed[@]} == 0)) || die "the contract failed on ${failed[*]}"
