# shellcheck shell=bash disable=SC2154 # in-disk.sh sets $root and $work
# The second layer: what services/code-interpreter/packages lists, from Debian, PyPI and npm.

prefix=/opt/runtimes
lists=$INTERPRETER_SOURCE/packages

# The disk's own programs choose what suits them, but run out here, with this machine's settings.
outside() {
    PATH=$root$prefix/bin:$PATH PYTHONDONTWRITEBYTECODE=1 PYTHONNOUSERSITE=1 PYTHONPATH='' \
        SSL_CERT_FILE=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt} "$@"
}

install_from_debian() {
    local packages debs
    mapfile -t packages < <(read_list "$lists/debian")
    step "installing Debian's packages"
    mkdir -p "$work/debs/partial"
    quietly apt-get install --yes --download-only --no-install-recommends \
        -o "Dir::State::status=$root/var/lib/dpkg/status" -o "Dir::Cache::archives=$work/debs" \
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Sandbox::User=root "${packages[@]}"
    mapfile -t debs < <(find "$work/debs" -name '*.deb' -printf '/mnt/debs/%P\n')
    with_install_progress in_root apt-get install --yes --no-install-recommends \
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= "${debs[@]}"
}

install_from_pypi() {
    local list requirements=()
    for list in "$lists"/*.txt; do
        cp "$list" "$work"
        requirements+=(--requirement "${list##*/}")
    done
    step "downloading Python's packages"
    (cd "$work" && quietly outside python -m pip wheel --wheel-dir wheels "${requirements[@]}")
    step "installing $(find "$work/wheels" -name '*.whl' | wc -l) of them"
    quietly in_root env --chdir=/mnt "$prefix/bin/python" -m pip install --no-index --no-cache-dir \
        --no-compile --find-links wheels "${requirements[@]}"
}

install_from_npm() {
    step "installing npm's packages"
    mkdir -p "$work/npm" "$root/opt/code-interpreter"
    cp "$lists"/package*.json "$work/npm"
    quietly outside npm install --prefix "$work/npm" --ignore-scripts --no-audit --no-fund
    # It says where each package came from.
    rm -f "$work/npm/node_modules/.package-lock.json"
    cp --archive "$work/npm/node_modules" "$root/opt/code-interpreter"
}

[[ ! -f $lists/debian ]] || install_from_debian
install_from_pypi
[[ ! -f $lists/package.json ]] || install_from_npm

step "compiling Python's modules, so that no sandbox has to"
# Some packages ship files that are not meant to compile, such as templates and tests of syntax errors.
in_root python -m compileall -qq -j 0 "$prefix/lib" >/dev/null 2>&1 || true
# So that `pip install` and `npm install --global` need no sudo, as in base.
in_root chown --recursive --no-dereference user:user "$prefix"
