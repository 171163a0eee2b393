#!/bin/bash
# Fuzzes each target for an amount of CPU time, and prints how much of each parser was reached.
set -euo pipefail
shopt -s inherit_errexit nullglob

here=$(dirname "$(realpath "$0")")
root=$(dirname "$(dirname "$here")")
# shellcheck source-path=SCRIPTDIR
source "$root/deploy/lib.sh"

readonly INPUT_SECONDS=20
build=$root/build/fuzz
hertz=$(getconf CLK_TCK)
seconds=60 jobs=1 again=false
targets=()

usage() {
    cat <<END
Usage: $0 [--seconds N] [--jobs N] [--again] [TARGET]...

Builds the named fuzz targets, by default all, and fuzzes them with libFuzzer under AddressSanitizer
and UBSan. It fails if any of them finds something.

  --seconds N   of CPU time that each target is to have had; by default $seconds. With 0, it only reports
  --jobs N      targets at once; by default $jobs
  --again       count from zero

The count goes on from the last run, even an interrupted one, until the target's sources or its
parsers change. The counts, corpora, logs and findings are in build/fuzz/runs.

Targets:
$(all_targets | xargs | fmt -w 96 | sed 's/^/  /')

Example:
  $0 --seconds 600 opening dns
END
}

all_targets() {
    basename --suffix=.c "$here"/targets/*
}

# parts TARGET: prints its sources.
parts() {
    find "$here/targets" -path "*/targets/$1.c" -o -path "*/targets/$1/*.c" | sort
}

parse_arguments() {
    while (($#)); do
        case $1 in
        -h | --help) usage && exit ;;
        --again) again=true ;;
        --seconds)
            [[ ${2:-} =~ ^(0|[1-9][0-9]*)$ ]] || die "--seconds takes a number"
            seconds=$2 && shift
            ;;
        --jobs)
            [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "--jobs takes a number above 0"
            jobs=$2 && shift
            ;;
        *)
            grep -qxFe "$1" <(all_targets) || die "there is no target '$1'; see --help"
            [[ " ${targets[*]} " == *" $1 "* ]] || targets+=("$1")
            ;;
        esac
        shift
    done
    ((${#targets[@]})) || mapfile -t targets < <(all_targets)
}

build_targets() {
    "$root/deploy/install-packages.sh" --fuzz
    step "building in build/fuzz"
    quietly cmake -S "$root" -B "$build" -G Ninja -DCMAKE_C_COMPILER=clang \
        -DPADDOCK_FUZZ=ON -DPADDOCK_TESTS=ON -DPADDOCK_UNIT_TESTS=OFF
    quietly cmake --build "$build" --parallel "$(nproc)" --target "${targets[@]/#/fuzz_}"
}

# The functions from here to `fuzz` work on $target, in its $folder.

# An input's first line chooses the part that reads it.
write_seeds() {
    local part file
    rm -rf "$folder/seeds"
    mkdir -p "$folder/seeds" "$folder/corpus"
    for part in $(parts "$target" | xargs -d '\n' basename --suffix=.c); do
        for file in "$here/corpus/$part"/*; do
            cat <(echo "$part") "$file" >"$folder/seeds/$part-${file##*/}"
        done
    done
}

# Sets $version, $ticks and $inputs.
read_count() {
    local counted=''
    version=$(cd "$root" && parts "$target" | cat - "$build/fuzz/$target.parsers" |
        xargs -d '\n' cat | sha256sum | cut -c 1-16)
    [[ ! -f $folder/count ]] || read -r counted ticks inputs <"$folder/count"
    [[ $counted == "$version" && $again == false ]] || ticks=0 inputs=0
    write_count
}

write_count() {
    echo "$version $ticks $inputs" >"$folder/count.new"
    mv "$folder/count.new" "$folder/count"
}

# libfuzzer ARGUMENT...: becomes the target's program.
libfuzzer() {
    LLVM_PROFILE_FILE=$folder/profile.raw UBSAN_OPTIONS=print_stacktrace=1 \
        exec "$build/fuzz/fuzz_$target" -max_len=16384 -timeout=$INPUT_SECONDS -rss_limit_mb=2048 \
        -artifact_prefix="$folder/" "$@"
}

# cpu_ticks PID: fails once the process has ended.
cpu_ticks() {
    local fields
    read -ra fields 2>/dev/null <"/proc/$1/stat" && [[ ${fields[2]} != Z ]] &&
        echo $((fields[13] + fields[14]))
}

# Fuzzes until the count is full, or something is found. Loading the corpus does not count.
fuzz_stretch() {
    local now last=''
    rm -f "$folder/stop" "$folder"/timeout-*
    : >"$folder/log"
    libfuzzer -stop_file="$folder/stop" -len_control=100 "$folder/corpus" "$folder/seeds" \
        >>"$folder/log" 2>&1 &
    fuzzer=$!
    while sleep 1 && now=$(cpu_ticks "$fuzzer"); do
        [[ $last ]] || grep -qa INITED "$folder/log" || continue
        ticks=$((ticks + now - ${last:-$now})) last=$now
        write_count
        ((ticks < seconds * hertz)) || echo >"$folder/stop"
    done
    inputs=$((inputs + $(awk -F '[#\t]' '/^#[0-9]+\t/ { last = $2 } /\tINITED/ { first = $2 }
        END { print first ? last - first : 0 }' "$folder/log")))
    write_count
    wait "$fuzzer"
}

# libFuzzer times an input by the wall clock, which also runs while the machine is busy or asleep.
was_only_held_up() {
    local slow=("$folder"/timeout-*)
    ((${#slow[@]})) && (ulimit -t $INPUT_SECONDS && libfuzzer -timeout=0 "${slow[@]}") &>/dev/null
}

# Runs the whole corpus once, so that the coverage is that of all runs so far.
measure_coverage() {
    (libfuzzer -timeout=0 -runs=0 "$folder/corpus" "$folder/seeds") >"$folder/log" 2>&1
}

print_coverage() {
    llvm-profdata merge --sparse --output="$folder/profile" "$folder/profile.raw"
    llvm-cov export --format=lcov --summary-only --instr-profile="$folder/profile" \
        "$build/fuzz/fuzz_$target" | awk -F: -v root="$root/" '
            NR == FNR { wanted[$0]; next }
            { count[$1] = $2 }
            $1 == "SF" { file = substr($2, length(root) + 1); sub(/.*\.\.\//, "", file) }
            $1 == "end_of_record" && file in wanted {
                printf "  %3d%% of %4d lines  %3d%% of %4d branches  %s\n",
                    100 * count["LH"] / count["LF"], count["LF"],
                    count["BRF"] ? 100 * count["BRH"] / count["BRF"] : 100, count["BRF"], file
                delete wanted[file]
            }
            END { for (file in wanted) printf "  %-40s%s\n", "not in this target", file }
        ' "$build/fuzz/$target.parsers" -
}

print_finding() {
    ticks=0 inputs=0
    write_count
    echo "$target: FINDING, see $folder/log"
    grep -aE 'assertion failed|runtime error|^SUMMARY|^artifact_prefix' "$folder/log" |
        sed 's/^/  /' || true
}

# fuzz TARGET: runs in a shell of its own, and leaves its outcome in the file `report`.
fuzz() {
    target=$1 folder=$build/runs/$1 fuzzer=''
    trap '[[ -z $fuzzer ]] || kill "$fuzzer" 2>/dev/null || true' EXIT
    local is_clean=true
    write_seeds
    read_count
    while $is_clean && ((ticks < seconds * hertz)); do
        fuzz_stretch || was_only_held_up || is_clean=false
        fuzzer=''
    done
    if $is_clean && measure_coverage; then
        echo "$target: no finding in $((ticks / hertz)) s of CPU time and $inputs inputs"
        print_coverage
    else
        print_finding
    fi >"$folder/report.new"
    mv "$folder/report.new" "$folder/report"
    cat "$folder/report"
}

parse_arguments "$@"
build_targets
trap 'jobs -pr | xargs -r kill' EXIT
for name in "${targets[@]}"; do
    (($(jobs -pr | wc -l) < jobs)) || wait -n || true
    rm -f "$build/runs/$name/report"
    fuzz "$name" &
done
wait
failed=()
for name in "${targets[@]}"; do
    grep -qs "^$name: no finding" "$build/runs/$name/report" || failed+=("$name")
done
((${#failed[@]} == 0)) || die "these have a finding, or could not run: ${failed[*]}"
