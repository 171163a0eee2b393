#!/bin/bash
# Fuzzes each target for a time, and prints how much of each parser was reached.
set -euo pipefail
shopt -s inherit_errexit

here=$(dirname "$(realpath "$0")")
root=$(dirname "$(dirname "$here")")
# shellcheck source-path=SCRIPTDIR
source "$root/deploy/lib.sh"

build=$root/build/fuzz
seconds=60
targets=() failed=()

usage() {
    cat <<END
Usage: $0 [--seconds N] [TARGET]...

Builds the named fuzz targets, by default all, and fuzzes one after the other with libFuzzer under
AddressSanitizer and UBSan. It fails if any of them finds something. docs/fuzzing.md lists them.

  --seconds N   for each target; by default $seconds

What they learn is kept for the next run in build/fuzz/runs, with their logs and findings.

Example:
  $0 --seconds 600 opening dns
END
}

parse_arguments() {
    while (($#)); do
        case $1 in
        -h | --help) usage && exit ;;
        --seconds)
            [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "--seconds takes a number above 0"
            seconds=$2 && shift
            ;;
        *)
            [[ -f $here/targets/$1.c ]] || die "there is no target '$1'; see --help"
            targets+=("$1")
            ;;
        esac
        shift
    done
    ((${#targets[@]})) || mapfile -t targets < <(basename --suffix=.c "$here"/targets/*.c)
}

build_targets() {
    "$root/deploy/install-packages.sh" --fuzz
    step "building in build/fuzz"
    quietly cmake -S "$root" -B "$build" -G Ninja -DCMAKE_C_COMPILER=clang \
        -DPADDOCK_FUZZ=ON -DPADDOCK_TESTS=ON -DPADDOCK_UNIT_TESTS=OFF
    quietly cmake --build "$build" --parallel "$(nproc)" --target "${targets[@]/#/fuzz_}"
}

# fuzz TARGET FOLDER: an input may take 20 s, and the process 2 GiB.
fuzz() {
    mkdir -p "$2/corpus"
    LLVM_PROFILE_FILE=$2/profile.raw UBSAN_OPTIONS=print_stacktrace=1 "$build/fuzz/fuzz_$1" \
        -max_total_time="$seconds" -max_len=16384 -timeout=20 -rss_limit_mb=2048 \
        -print_final_stats=1 -artifact_prefix="$2/" "$2/corpus" "$here/corpus/$1" >"$2/log" 2>&1
}

# report TARGET FOLDER
report() {
    echo "$1: no finding in $(sed -n 's/^stat::number_of_executed_units: *//p' "$2/log") inputs"
    llvm-profdata merge --sparse --output="$2/profile" "$2/profile.raw"
    llvm-cov export --format=lcov --summary-only --instr-profile="$2/profile" "$build/fuzz/fuzz_$1" |
        awk -F: -v root="$root/" '
            NR == FNR { wanted[$0]; next }
            { count[$1] = $2 }
            $1 == "SF" { file = substr($2, length(root) + 1); sub(/.*\.\.\//, "", file) }
            $1 == "end_of_record" && file in wanted {
                printf "  %3d%% of %4d lines  %3d%% of %4d branches  %s\n",
                    100 * count["LH"] / count["LF"], count["LF"],
                    count["BRF"] ? 100 * count["BRH"] / count["BRF"] : 100, count["BRF"], file
            }' "$build/fuzz/$1.parsers" -
}

parse_arguments "$@"
build_targets
for target in "${targets[@]}"; do
    folder=$build/runs/$target
    if fuzz "$target" "$folder"; then
        report "$target" "$folder"
    else
        failed+=("$target")
        echo "$target: FINDING, see $folder/log"
        grep -E 'assertion failed|runtime error|^SUMMARY|^artifact_prefix' "$folder/log" | sed 's/^/  /' || true
    fi
done
((${#failed[@]} == 0)) || die "findings in ${failed[*]}"
