#!/bin/bash
# Runs the regression files, isolation specs and TAP files, or only those named
# in the arguments.  Each file counts as one test.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"

only=("$@")
passed=0
failures=()

# Prints the names of the wanted tests among the given files.
wanted() {
	local file name
	for file; do
		name=$(basename "${file%.*}")
		[[ $name != cachethru--* ]] || continue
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

# A file that runs no check fails, although prove would let it pass.
run_tap() {
	local name=$1 output=$work/tap-$1 pgxs_tests
	pgxs_tests=$(dirname "$("$PG_CONFIG" --pgxs)")/../test

	"${unprivileged[@]}" mkdir -p "$output/tmp_check/log"
	"${unprivileged[@]}" env TESTDIR="$output" TESTDATADIR="$output/tmp_check" \
		TESTLOGDIR="$output/tmp_check/log" PG_REGRESS="$pgxs_tests/regress/pg_regress" \
		prove --norc -I "$PWD/test/lib" -I "$pgxs_tests/perl" "test/t/$name.pl" 2>&1 |
		tee "$output/prove.log"
	keep "tap/$name" "$output"/tmp_check/log/*

	grep -q '^Result: PASS' "$output/prove.log" && return
	tail -v -n 40 "$output"/tmp_check/log/* </dev/null
	return 1
}

need_postgres
need_packages perl libipc-run-perl
enter_sandbox

mapfile -t regress < <(wanted sql/*.sql)
mapfile -t isolation < <(wanted test/isolation/specs/*.spec)
mapfile -t tap < <(wanted test/t/*.pl)
for name in "${only[@]}"; do
	[[ " ${regress[*]} ${isolation[*]} ${tap[*]} " == *" $name "* ]] ||
		die "no test is named $name (leave out the folder and the suffix)"
done
if ((${#only[@]} == 0)); then
	((${#regress[@]})) || failures+=('regress: no test ran')
	((${#isolation[@]})) || failures+=('isolation: no test ran')
	((${#tap[@]})) || failures+=('tap: no test ran')
fi

install_extension
if ((${#regress[@]} + ${#isolation[@]})); then
	start_server 'max_prepared_transactions = 10'
fi
run_installcheck regress expected . "${regress[@]}"
run_installcheck isolation test/isolation/expected output_iso "${isolation[@]}"
for name in "${tap[@]}"; do
	record "tap/$name" run_tap "$name"
done

echo
if ((${#failures[@]})); then
	printf 'FAILED %s\n' "${failures[@]}"
	echo 'Output and logs are in test-results/.  To accept an output, copy it to'
	echo 'expected/ or test/isolation/expected/.'
fi
echo "$passed passed, ${#failures[@]} failed"
((${#failures[@]} == 0))
