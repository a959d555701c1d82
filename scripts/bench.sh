#!/bin/bash
# Starts PostgreSQL, Redis and pgpool-II on loopback, and runs the benchmark:
# targets 1 to 14, or those that the arguments name.  "forum", "grid" and
# "caches" run only when named.
#
#   TRACES   a folder of access traces; bench/lib/Bench/Traces.pm describes it
#   CELLS    a regular expression that selects cells of the grid
#   CACHES   the numbers of caches to measure with, by default "200 2000"
#   CHART    an SVG file to draw the summary in

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"

if [[ ${TRACES-} ]]; then
	[[ $TRACES == /* ]] || TRACES=$PWD/$TRACES
	traces=("$TRACES"/*.txt{,.xz})
	((${#traces[@]})) || die "$TRACES holds no NAME.txt or NAME.txt.xz"
fi

chart=${CHART-}
if [[ $chart ]]; then
	[[ $chart == /* ]] || chart=$PWD/$chart
	[[ -d ${chart%/*}/ ]] || die "there is no folder for $CHART"
	[[ $* != grid && $* != caches ]] || die "$* has no chart"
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
[[ -z $chart ]] || export CHART=$work/chart.svg
install_extension

# The sockets stay open until all four are chosen, so the ports differ.
read -r PGPORT BARE_PORT REDIS_PORT PGPOOL_PORT < <(perl -MIO::Socket::INET -le '
	print join " ", map { $_->sockport }
	  map { IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1) } 1 .. 4')
export PGPORT BARE_PORT REDIS_PORT PGPOOL_PORT

# start_postgres PORT [SETTING...]
start_postgres() {
	start_server "port = $1" "include '$PWD/bench/postgresql.conf'" \
		"hba_file = '$PWD/bench/pg_hba.conf'" "${@:2}"
	quietly run_sql --port="$1" --command='CREATE ROLE bench LOGIN IN ROLE pg_monitor' \
		--file=bench/bystander.sql
}

# The server without the library is first, so that libpq ends up at the other.
"${unprivileged[@]}" mkdir "$work/bare"
work=$work/bare start_postgres "$BARE_PORT" "shared_preload_libraries = ''"
start_postgres "$PGPORT"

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
[[ -z $chart ]] || cp "$CHART" "$chart"
