# shellcheck shell=bash disable=SC2154 # build.sh sets $here, and cache.sh $cache and $scratch
# The code-interpreter-v1 template: base, then three layers, of which the last changes most often.

# shellcheck disable=SC2034 # read by build.sh
code_interpreter_outputs=(templates/code-interpreter-v1/{disk.raw,template.json})

interpreter_recipe=$here/code-interpreter
export INTERPRETER_SOURCE=$here/../../services/code-interpreter

runtimes_digest() {
    digest_of "$cache/templates/base/template.json" "$here/in-disk.sh" \
        "$interpreter_recipe"/runtimes{,.sh}
}

libraries_digest() {
    digest_of <(runtimes_digest) "$interpreter_recipe/libraries.sh" "$INTERPRETER_SOURCE/packages"
}

code_interpreter_digest() {
    digest_of <(libraries_digest) "$here/code-interpreter.sh" "$interpreter_recipe" "$INTERPRETER_SOURCE"
}

code_interpreter_build() {
    local template=$scratch/templates/code-interpreter-v1 disk=$cache/templates/base/disk.raw
    need_programs resize2fs:e2fsprogs
    disk=$(layer_get runtimes "$(runtimes_digest)" "$disk" "$interpreter_recipe/runtimes.sh")
    disk=$(layer_get libraries "$(libraries_digest)" "$disk" "$interpreter_recipe/libraries.sh")
    step "adding the server"
    mkdir -p "$template"
    layer_apply "$disk" "$template/disk.raw" "$interpreter_recipe/server.sh"
    # No two builds give the same bytes, so a random digest names this one as well as hashing it would.
    sed "s/@DIGEST@/$(digest_of /proc/sys/kernel/random/uuid)/" "$interpreter_recipe/template.json.in" \
        >"$template/template.json"
}
