# shellcheck shell=bash disable=SC2154 # in-disk.sh sets $here, $root and $work
# The first layer: Python and Node.js in /opt/runtimes, ahead of Debian's on any PATH.

prefix=/opt/runtimes

command -v micromamba >/dev/null ||
    die "missing micromamba, which fetches Python and Node.js from conda-forge; its manual says how to install it"

step "installing Python and Node.js from conda-forge"
mapfile -t packages < <(read_list "$here/code-interpreter/runtimes")
quietly micromamba create --yes --root-prefix "$work/mamba" --override-channels --channel conda-forge \
    --always-copy --no-pyc --prefix "$root$prefix" --relocate-prefix "$prefix" "${packages[@]}"
# Its records say where each package came from.
rm -r "$root$prefix/conda-meta"
rm -rf "$root$prefix"/share/{doc,info,man}

for program in python python3 pip pip3 node npm npx; do
    ln --symbolic "$prefix/bin/$program" "$root/usr/local/bin/$program"
done
