#!/bin/bash
# tap.sh FOLDER NAME: runs one TAP file with its data and logs in FOLDER/NAME.
# The output comes in one piece, since other files run at the same time.

set -euo pipefail
shopt -s nullglob

export TESTDIR=$1/$2
export TESTDATADIR=$TESTDIR/tmp_check TESTLOGDIR=$TESTDIR/tmp_check/log

mkdir -p "$TESTLOGDIR"
if prove --norc --timer "test/t/$2.pl" &>"$TESTDIR/prove.log"; then
	flock "$1" grep -vE '^(All tests successful|Files=|Result: PASS|\[[0-9:]+\]$)' "$TESTDIR/prove.log"
else
	tail -v -n 40 "$TESTLOGDIR"/* </dev/null >"$TESTDIR/tails.log"
	flock "$1" cat "$TESTDIR"/{prove,tails}.log
fi
