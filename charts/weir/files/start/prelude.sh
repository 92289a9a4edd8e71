#!/bin/sh
set -eu
# A Secret made from a file ends in a newline, which URL parsers drop as well.
PASSWORD=$(printf %s "$PASSWORD" | tr -d '\r\n')
case $PASSWORD in '' | *[!A-Za-z0-9._~-]*)
  echo "$0-password goes into a URL, so it may hold only letters, digits and . _ ~ -" >&2
  exit 1
esac
