#!/bin/bash
# Runs tests with assertions and the address and undefined-behaviour sanitizers.

# shellcheck source=scripts/lib/checked.sh
source "$(dirname "$0")/lib/checked.sh"

# The server leaves its memory to the end of the process, and measures its stack
# by the addresses of local variables.
export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1

test_checked sanitized '-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all' "$@"
