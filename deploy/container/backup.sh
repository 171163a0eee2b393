#!/bin/bash
# `paddock backup`, for Compose's Postgres, store and credentials.
set -euo pipefail

credentials=/etc/paddock

# database NAME SERVICE
database() {
    local keys=$credentials/services/$2
    local tls="sslmode=verify-full&sslrootcert=$keys/ca.crt&sslcert=$keys/tls.crt&sslkey=$keys/tls.key"
    echo "databases.$1: postgresql://postgres.paddock.internal/$2?user=$2&$tls"
}

# run_with_keys_in FOLDER ARGUMENT...
run_with_keys_in() {
    local config
    config=$(mktemp)
    {
        database scheduler scheduler
        database store snapshot-store
        database broker credential-broker
        database governor governor
        database builder template-builder
        database tools tool-gateway
        echo "storage.folder: /var/lib/paddock-store"
        echo "keys.folder: $1"
    } >"$config"
    paddock backup "${@:2}" --config "$config"
}

# Postgres needed credentials to start, so there are new ones. A restore succeeds only where all
# is empty, which shows that those protect nothing.
restore() {
    local restored
    restored=$(mktemp --directory)
    run_with_keys_in "$restored" "$@"
    if [[ ! -d $restored/secrets ]]; then
        echo "No secrets/ was restored, so $credentials stays as it is." >&2
        return 1
    fi
    rm -rf "${credentials:?}"/*
    cp --archive "$restored/." "$credentials"
    paddock credentials "$credentials"
}

case ${1-} in
create) run_with_keys_in "$credentials" "$@" ;;
restore) restore "$@" ;;
*) paddock backup "$@" ;;
esac
