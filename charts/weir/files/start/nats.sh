#!/bin/sh
# In a file, since every user of the node can read a command line.
printf 'authorization {user: weir, password: "%s"}\n' "$PASSWORD" >"${TMPDIR:-/tmp}/nats.conf"
exec nats-server --config "${TMPDIR:-/tmp}/nats.conf" --jetstream --store_dir . "$@"
