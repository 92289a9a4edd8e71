#!/bin/sh
# In a file, since every user of the node can read a command line.
echo "requirepass $PASSWORD" >"${TMPDIR:-/tmp}/redis.conf"
# Evicting a counter would hand its owner a fresh quota. When Redis is full, each rule's failMode decides instead.
exec redis-server "${TMPDIR:-/tmp}/redis.conf" --appendonly yes --save '' \
  --maxmemory "$MAX_MEMORY" --maxmemory-policy noeviction "$@"
