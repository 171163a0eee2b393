#!/bin/bash
# furnish.sh ROOT: makes an image's accounts, and the folders whose owners new volumes take over.
set -euo pipefail

root=${1:?usage: furnish.sh ROOT}
systemd-sysusers --root="$root" paddock.conf
install --directory "$root/etc/paddock"
for user in paddock-{store,builder,gateway,postgres,nats}; do
    id=$(awk -F : -v user="$user" '$1 == user { print $3 }' "$root/etc/passwd")
    install --directory --mode=700 --owner="$id" --group="$id" "$root/var/lib/$user"
done
