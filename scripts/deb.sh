#!/bin/bash
# Builds the Debian package for one version of PostgreSQL into dist/, or $DIST.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"

dist=$(realpath -m "${DIST:-$checkout/dist}")

need_postgres
need_packages build-essential debhelper
enter_sandbox
[[ $PG_CONFIG =~ ^/usr/lib/postgresql/([0-9]+)/ ]] ||
	die "make deb needs Debian's PostgreSQL, not $PG_CONFIG"
export PG_SUPPORTED_VERSIONS=${BASH_REMATCH[1]}

unset CC
pg_buildext updatecontrol
quietly dpkg-buildpackage --build=binary --no-sign
install -v -D -m 644 -t "$dist" "$work"/*.deb
