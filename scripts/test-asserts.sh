#!/bin/bash
# Runs tests with the server's and our assertions on.

# shellcheck source=scripts/lib/checked.sh
source "$(dirname "$0")/lib/checked.sh"

# CI builds this server each time, and optimizing would lengthen the wait.
test_checked asserting -O0 "$@"
