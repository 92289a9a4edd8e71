#!/bin/sh
# Renamed when it is whole, so that a start that is cut short leaves nothing half made.
if [ ! -d postgres ]; then
  rm -rf new
  initdb --pgdata new --username weir --encoding UTF8 --no-locale --auth-local trust --auth-host scram-sha-256
  echo 'host all all all scram-sha-256' >>new/pg_hba.conf
  echo 'create database weir' | postgres --single -D new -c exit_on_error=on postgres >/dev/null
  mv new postgres
fi
# Kubernetes may have opened the folder to the group, which Postgres refuses.
chmod 700 postgres
# Set at every start, so that the Secret and the volume cannot disagree.
echo "alter role weir password '$PASSWORD'" |
  postgres --single -D postgres -c exit_on_error=on -c log_min_error_statement=panic weir >/dev/null
exec postgres -D postgres -c 'listen_addresses=*' -c unix_socket_directories=/tmp "$@"
