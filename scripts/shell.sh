#!/bin/bash
# Opens psql on a throwaway server that has the tour's data.

# shellcheck source=scripts/lib/playground.sh
source "$(dirname "$0")/lib/playground.sh"

start_playground
quietly run_sql --command="SELECT cache_create('users'), cache_create('spend', key => 'user_id')"
cat <<'TEXT'

The table users and the view spend, over orders, are cached.  Try:
  SELECT cache_get('users', 42);
  SELECT * FROM cache_explain('spend', 42);
  SELECT * FROM cache_stats \gx
Leaving psql removes the server and its data.

TEXT

# Job control gives psql the terminal, so that Ctrl-C cancels its query and
# does not end make.
set -m
cd "$checkout"
psql
