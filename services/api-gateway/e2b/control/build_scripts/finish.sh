#!/bin/sh
# Lets `user` write where it can with E2B, whoever put files there. It runs as root, after the
# build's own steps.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH

mkdir -p /home/user /code /usr/local
chmod 777 /code
if id user >/dev/null 2>&1; then
    owner=$(id -u user):$(id -g user)
    find /home/user -xdev ! -user user -exec chown -h "$owner" {} +
    # Folders are enough to install and remove packages, and files keep their set-uid bits.
    find /usr/local -xdev -type d ! -user user -exec chown "$owner" {} +
fi
