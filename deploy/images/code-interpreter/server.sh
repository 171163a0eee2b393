# shellcheck shell=bash disable=SC2154 # in-disk.sh sets $root
# The last layer: services/code-interpreter, as /opt/code-interpreter.

home=/opt/code-interpreter

mkdir -p "$root$home"
tar --create --directory "$INTERPRETER_SOURCE" --exclude=__pycache__ --exclude='.*_cache' \
    --exclude=node_modules --owner=0 --group=0 --mode=u+w,go-w,a+rX . | tar --extract --directory "$root$home"
[[ -x $root$home/start ]] || die "services/code-interpreter/start is missing, or not executable"

for hook in "$root$home"/setup.d/*; do
    [[ ! -x $hook ]] || quietly in_root env --chdir="$home" "${hook#"$root"}"
done
quietly in_root python -m compileall -q -x /node_modules/ "$home"
