#!/bin/bash
# Installs from the Debian package, from the PGXN archive and from a git URL,
# each into a copy of PostgreSQL of its own, and runs the manual's SQL there.
# The archive and the clone have the last commit.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"

# Each from_... installs under $root.
from_package() {
	quietly make -C "$checkout" deb DIST="$root/dist"
	dpkg-deb --extract "$root"/dist/postgresql-*-cachethru_*.deb "$root"
}

from_archive() {
	quietly make -C "$checkout" dist DIST="$root/dist"
	unzip -q "$root"/dist/*.zip -d "$root/source"
	make_install "$root"/source/cachethru-*
}

from_git() {
	quietly git clone --depth=1 "file://$checkout" "$root/source"
	make_install "$root/source"
}

# The README's commands.  Optimizing would only take longer.
make_install() {
	quietly make -C "$1" -j"$(nproc)" COPT=-O0
	quietly make -C "$1" install DESTDIR="$root"
}

try() (
	root=$work/$1
	mkdir "$root"
	copy_postgres "$root"
	# The server that was copied may have the extension already.
	find "$root" -name 'cachethru*' -prune -exec rm -r {} +
	"from_$1"

	if ((EUID == 0)); then chown -R nobody: "$work"; fi
	echo "From the $1"
	"${unprivileged[@]}" env TMPDIR="$work" PERL5LIB="$PWD/test/lib:$tap_modules" \
		PG_REGRESS="$(dirname "$("$PG_CONFIG" --pgxs)")/../test/regress/pg_regress" \
		scripts/lib/tap.sh "$root/tap" 501_docs
	grep -q '^Result: PASS' "$root/tap/501_docs/prove.log"
)

need_postgres
need_tap_modules
need_packages git unzip
enter_sandbox
unset CC

try package
try archive
try git
