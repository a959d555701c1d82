# shellcheck shell=bash
# What make demo and make shell share.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "${BASH_SOURCE[0]}")/sandbox.sh"

start_playground() {
	need_postgres
	enter_sandbox
	install_extension
	# JIT would add its compile time to the timings of plain SQL.
	start_server 'shared_buffers = 512MB' 'jit = off'
	echo 'Loading a million users and a million orders'
	run_sql --command='CREATE EXTENSION cachethru' --file=demo/data.sql
}
