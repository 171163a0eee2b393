#!/bin/bash
# Compose's Postgres. Each service has a database of its own, and its certificate is its only login.
set -euo pipefail
PATH=/usr/lib/postgresql/15/bin:$PATH

data=/var/lib/paddock-postgres/data
keys=/etc/paddock/services/postgres

statements() {
    local service
    for service in scheduler snapshot-store credential-broker governor template-builder tool-gateway; do
        echo "CREATE ROLE \"$service\" LOGIN"
        echo "CREATE DATABASE \"$service\" OWNER \"$service\""
    done
}

# The data gets its real name last, so a start that was cut short is done again from nothing.
create() {
    local draft=$data.new
    rm -rf "$draft"
    initdb --auth=reject --encoding=UTF8 --locale=C "$draft"
    printf '%s\n' 'local all all peer' 'hostssl sameuser all all cert map=paddock' >"$draft/pg_hba.conf"
    printf '%s\n' 'paddock /^([a-z-]+)\.paddock\.internal$ \1' >"$draft/pg_ident.conf"
    statements | postgres --single --exit-on-error=on -D "$draft" postgres >/dev/null
    mv "$draft" "$data"
}

if [[ -d $data ]]; then
    # An upgrade may bring a new service. For the others, the statements fail and change nothing.
    statements | postgres --single -D "$data" postgres >/dev/null 2>&1 || true
else
    create
fi
exec postgres -D "$data" --listen-addresses=0.0.0.0 --unix-socket-directories=/tmp --max-connections=200 \
    --ssl=on --ssl-ca-file="$keys/ca.crt" --ssl-cert-file="$keys/tls.crt" --ssl-key-file="$keys/tls.key"
