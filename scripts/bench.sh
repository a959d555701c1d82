#!/bin/bash
# Starts PostgreSQL, Redis and pgpool-II on loopback, and runs the benchmark:
# all targets, or those whose numbers are the arguments.  $TRACES may name a
# folder of access traces; bench/lib/Bench/Traces.pm describes it.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"

if [[ ${TRACES-} ]]; then
	[[ $TRACES == /* ]] || TRACES=$PWD/$TRACES
	traces=("$TRACES"/*.txt{,.xz})
	((${#traces[@]})) || die "$TRACES holds no NAME.txt or NAME.txt.xz"
fi

need_postgres
need_packages perl libdbd-pg-perl libpq-dev libhiredis-dev xz-utils
need_daemon redis-server
need_daemon pgpool2
enter_sandbox
build -C bench

# The unprivileged user may have no access to the originals.
if [[ ${TRACES-} ]]; then
	mkdir "$work/traces"
	cp "${traces[@]}" "$TRACES"/reference.ts[v] "$work/traces"
	export TRACES=$work/traces
fi
install_extension

# The sockets stay open until all three are chosen, so the ports differ.
read -r PGPORT REDIS_PORT PGPOOL_PORT < <(perl -MIO::Socket::INET -le '
	print join " ", map { $_->sockport }
	  map { IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1) } 1 .. 3')
export PGPORT REDIS_PORT PGPOOL_PORT

start_server "port = $PGPORT" "include '$PWD/bench/postgresql.conf'" \
	"hba_file = '$PWD/bench/pg_hba.conf'"

"${unprivileged[@]}" redis-server --bind 127.0.0.1 --port "$REDIS_PORT" \
	--dir "$work" --save '' >"$work/redis.log" &

printf '%s\n' "port = $PGPOOL_PORT" "backend_port0 = $PGPORT" \
	{socket_dir,pcp_socket_dir,logdir,memqcache_oiddir}" = '$work/pgpool'" \
	"pid_file_name = '$work/pgpool/pid'" >>bench/pgpool.conf
"${unprivileged[@]}" mkdir "$work/pgpool"
"${unprivileged[@]}" /usr/sbin/pgpool --dont-detach --config-file=bench/pgpool.conf \
	--pcp-file=/dev/null &>"$work/pgpool.log" &

echo 'Loading a million users and a million orders'
quietly run_sql --set=empty_library="$PWD/bench/empty" --file=bench/setup.sql
"${unprivileged[@]}" perl -I bench/lib bench/run.pl "$@"
