#!/bin/bash
# Compiles with warnings as errors and runs every linter, also after one fails.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"
# shellcheck source=scripts/lib/sources.sh
source "$checkout/scripts/lib/sources.sh"
# shellcheck source=scripts/lib/drivers.sh
source "$checkout/scripts/lib/drivers.sh"

need_postgres
need_packages clang-format clang-tidy shellcheck libperl-critic-perl libpq-dev libhiredis-dev
need_packages flake8
need_drivers
enter_sandbox

# Hooks and SQL functions have their parameters dictated.
warnings='-Wall -Wextra -Werror -Wno-unused-parameter'
headers=$("$PG_CONFIG" --includedir-server)
failures=()

lint() {
	echo "== $1"
	"${@:2}" || failures+=("$1")
}

# clang counts the warnings that it hides in system headers, unless told not to.
tidy() {
	printf '%s\n' cachethru.c src/*.c src/*/*.c | xargs -P "$(nproc)" -I{} \
		clang-tidy --quiet {} -- -fno-caret-diagnostics -D_GNU_SOURCE -Isrc -isystem "$headers" \
		-idirafter scripts/lib/include
}

lint extension build --keep-going COPT="$warnings -isystem $headers"
lint 'unit tests' build --keep-going COPT="$warnings -isystem $headers" unit-tests
lint benchmark build -C bench CFLAGS="-O2 $warnings"

cd "$checkout"
lint clang-format xargs clang-format --dry-run --Werror < <(sources c h)
lint clang-tidy tidy
lint shellcheck xargs shellcheck --external-sources .ci/run < <(sources sh)
lint perlcritic xargs perlcritic --quiet < <(sources pl pm)
lint flake8 xargs /usr/bin/flake8 --max-line-length=100 < <(sources py)
lint node xargs -n 1 node --check < <(sources js)
lint javac xargs javac -Xlint:all -Werror -d "$work" < <(sources java)

((${#failures[@]} == 0)) || die "FAILED ${failures[*]}"
