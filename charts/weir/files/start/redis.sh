#!/bin/sh
# In a file, since every user of the node can read a command line.
echo "requirepass $PASSWORD" >"${TMPDIR:-/tmp}/redis.conf"
# At the default hz, one round of expiry can outlast the limiters' timeout.
# Evicting a counter would hand its owner a fresh quota. When Redis is full, each rule's failMode decides instead.
exec redis-server "${TMPDIR:-/tmp}/redis.conf" --hz 100 --appendonly yes --save '' \
  --maxmemory "$MAX_MEMORY" --maxmemory-policy noeviction "$@"
