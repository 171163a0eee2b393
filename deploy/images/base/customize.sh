#!/bin/bash
# customize.sh ROOT: turns a freshly installed Debian into the base template.
set -euo pipefail

root=${1:?usage: customize.sh ROOT}
files=$(dirname "$0")/files

in_root() {
    env -i PATH=/usr/sbin:/usr/bin chroot "$root" "$@"
}

# Nothing of the machine that built the image stays in it: resolver, identity, proxies or logins.
rm -f "$root"/etc/{hostname,resolv.conf,machine-id} "$root/etc/apt/apt.conf.d/99mmdebstrap"
rm -f "$root"/etc/ssh/ssh_host_*
touch "$root/etc/resolv.conf"
find "$root/etc/apt" -name '*.list' -exec sed -i -E 's|://[^/ ]*@|://|' {} +

cp --recursive --no-preserve=mode "$files/." "$root"
chmod 440 "$root/etc/sudoers.d/user"
in_root visudo --check --quiet

chmod 755 "$root/usr/local/lib/mcp_gateway.py"
ln --symbolic ../lib/mcp_gateway.py "$root/usr/local/bin/mcp-gateway"

# Debian's runs mesg, a process for every login shell.
cp "$root/etc/skel/.profile" "$root/root/.profile"

# No password matches "*". With useradd's "!", sshd would take the account for locked, and refuse keys too.
in_root useradd --uid 1000 --user-group --groups sudo --create-home --shell /bin/bash --password '*' user
install --directory --mode=755 "$root/run/sshd"

# So that `pip install` and `npm install --global` need no sudo, and their programs land on PATH.
in_root chown --recursive user:user /usr/local
