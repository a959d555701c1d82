#!/bin/bash
# Runs test/soak/soak.pl for DURATION seconds, with SEED or a random one.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"

duration=${DURATION:-60}
seed=${SEED:-$RANDOM}
[[ $duration =~ ^[1-9][0-9]*$ && $seed =~ ^[0-9]+$ ]] ||
	die 'DURATION (in seconds) and SEED must be whole numbers'

need_postgres
need_packages perl libdbd-pg-perl
enter_sandbox
install_extension

# The statement timeout turns a hang into a failure.
start_server 'cachethru.memory = 2MB' 'max_prepared_transactions = 10' 'jit = off' \
	'autovacuum = on' 'autovacuum_naptime = 2s' 'max_wal_size = 64MB' \
	'deadlock_timeout = 20ms' 'statement_timeout = 2min' 'log_min_error_statement = panic'
quietly run_sql --file=test/soak/setup.sql

echo "Soaking for $duration seconds with SEED=$seed"
"${unprivileged[@]}" perl test/soak/soak.pl "$duration" "$seed" "$work/server.log" || {
	keep soak "$work/server.log"
	die "The server's log is in test-results/soak/."
}
