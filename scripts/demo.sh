#!/bin/bash
# Gives the tour on a throwaway server.

# shellcheck source=scripts/lib/playground.sh
source "$(dirname "$0")/lib/playground.sh"

start_playground
run_sql --pset=pager=off --file=demo/tour.sql --file=demo/defences.sql
printf '\nTo try your own statements on this data: make shell\n'
