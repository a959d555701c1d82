#!/bin/bash
# Runs the unit tests, regression files, isolation specs and TAP files, or only
# those named in the arguments.  Each file counts as one test.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"
# shellcheck source=scripts/lib/drivers.sh
source "$checkout/scripts/lib/drivers.sh"

only=("$@")
passed=0
failures=()

# Prints the names of the wanted tests among the given files.
wanted() {
	local name
	for name in $(test_names "$@"); do
		if ((${#only[@]} == 0)) || [[ " ${only[*]} " == *" $name "* ]]; then
			echo "$name"
		fi
	done
}

# record TEST COMMAND...: the test passed if the command succeeds.
record() {
	if "${@:2}"; then passed=$((passed + 1)); else failures+=("$1"); fi
}

# run_installcheck SUITE EXPECTED_DIR OUTPUT_DIR NAME...
run_installcheck() {
	local suite=$1 expected=$2 output=$3 names=("${@:4}") name
	((${#names[@]})) || return 0

	# Without an expected file, pg_regress would abandon the remaining tests.
	for name in "${names[@]}"; do
		"${unprivileged[@]}" mkdir -p "$expected"
		"${unprivileged[@]}" touch "$expected/$name.out"
	done
	if ! "${unprivileged[@]}" make -s installcheck REGRESS= ISOLATION= \
		"${suite^^}=${names[*]}" 2>&1 | tee "$work/$suite.log"; then
		tail -v -n 40 "$work/server.log"
		cat "$output/regression.diffs" || true
	fi
	keep "$suite" "$output"/results/*.out "$work/server.log"

	# pg_regress reports in the first form up to 15, and in the second since.
	for name in "${names[@]}"; do
		record "$suite/$name" grep -qE "^test $name +\.\.\. ok|^ok [0-9]+ +- $name " \
			"$work/$suite.log"
	done
}

run_unit() {
	build "test/unit/$1" && "test/unit/$1"
}

# run_tap NAME...: runs JOBS files at a time.
run_tap() {
	local name
	(($#)) || return 0

	printf '%s\n' "$@" | "${unprivileged[@]}" env \
		PERL5LIB="$PWD/test/lib:$tap_modules${PERL5LIB:+:$PERL5LIB}" \
		PG_REGRESS="$(dirname "$("$PG_CONFIG" --pgxs)")/../test/regress/pg_regress" \
		xargs -n 1 -P "${JOBS:-2}" scripts/lib/tap.sh "$work/tap" || true

	# A file that runs no check fails, although prove would let it pass.
	for name; do
		keep "tap/$name" "$work/tap/$name"/tmp_check/log/*
		record "tap/$name" grep -q '^Result: PASS' "$work/tap/$name/prove.log"
	done
}

# It is packaged for Debian's servers only.  On others, its checks are skipped.
need_pgaudit() {
	[[ $PG_CONFIG =~ ^/usr/lib/postgresql/([0-9]+)/ ]] || return 0
	need_packages "postgresql-${BASH_REMATCH[1]}-pgaudit"
}

# Sets OLD_BINDIR to a copy of PostgreSQL 15 that has the extension, for
# pg_upgrade to start from.  Without one, the test stays within a version.
install_old_version() {
	local config
	for config in {/usr/lib/postgresql,"$cache"}/15/bin/pg_config; do
		[[ -x $config && -f $("$config" --includedir-server)/postgres.h ]] || continue
		mkdir "$work/old"
		(
			PG_CONFIG=$config
			copy_postgres "$work/old"
			build install DESTDIR="$work/old"
			make -s clean
		)
		export OLD_BINDIR=$work/old${config%/*}
		return
	done
}

need_postgres
need_tap_modules
enter_sandbox

mapfile -t unit < <(wanted test/unit/*.c)
mapfile -t regress < <(wanted sql/*.sql)
mapfile -t isolation < <(wanted test/isolation/specs/*.spec)
mapfile -t tap < <(wanted test/t/*.pl)
for name in "${only[@]}"; do
	[[ " ${unit[*]} ${regress[*]} ${isolation[*]} ${tap[*]} " == *" $name "* ]] ||
		die "no test is named $name (leave out the folder and the suffix)"
done
if ((${#only[@]} == 0)); then
	((${#unit[@]})) || failures+=('unit: no test ran')
	((${#regress[@]})) || failures+=('regress: no test ran')
	((${#isolation[@]})) || failures+=('isolation: no test ran')
	((${#tap[@]})) || failures+=('tap: no test ran')
fi

if [[ ${tap[*]} == *_pgbouncer* ]]; then need_daemon pgbouncer; fi
if [[ ${tap[*]} == *_upgrade* ]]; then install_old_version; fi
if [[ ${tap[*]} == *_drivers* ]]; then need_drivers; fi
if [[ ${tap[*]} == *_exporter* ]]; then need_packages prometheus-sql-exporter; fi
if [[ ${tap[*]} == *_orm* ]]; then need_packages python3-sqlalchemy python3-psycopg2; fi
if [[ ${tap[*]} == *_hooks* ]]; then need_pgaudit; fi
install_extension
for name in "${unit[@]}"; do
	record "unit/$name" run_unit "$name"
done
if ((${#regress[@]} + ${#isolation[@]})); then
	start_server 'max_prepared_transactions = 10'
fi
run_installcheck regress expected . "${regress[@]}"
run_installcheck isolation test/isolation/expected output_iso "${isolation[@]}"
run_tap "${tap[@]}"

# A background worker can die with no test the wiser.
if grep -rhE -A 20 --include='*.log' 'TRAP: |runtime error: |ERROR: AddressSanitizer' "$work"; then
	failures+=('a server failed an assertion or a sanitizer check')
fi

echo
if ((${#failures[@]})); then
	printf 'FAILED %s\n' "${failures[@]}"
	echo 'Output and logs are in test-results/.  To accept an output, copy it to'
	echo 'expected/ or test/isolation/expected/.'
fi
echo "$passed passed, ${#failures[@]} failed"
((${#failures[@]} == 0))
