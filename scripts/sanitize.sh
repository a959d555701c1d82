#!/bin/bash
# Runs tests with assertions and the address and undefined-behaviour sanitizers:
# those named in the arguments, or else all but the TAP files.  The first run
# builds such a server from Debian's source package, and the extension inherits
# its flags.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "$0")/lib/sandbox.sh"

# The server leaves its memory to the end of the process, and measures its stack
# by the addresses of local variables.
export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1

# apt gets lists of its own, so that the system needs no deb-src lines.
download_source() {
	local apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-
		-o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User=root)

	mkdir lists
	# shellcheck disable=SC2016
	apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' \
		'Identifier: Packages' 'Origin: Debian' | sort -u >sources.list
	"${apt[@]}" update
	"${apt[@]}" source --download-only "$1"
}

build_server() {
	local prefix=$1 major

	echo "Building PostgreSQL with sanitizers in $prefix, which takes a while"
	need_packages gcc libc6-dev perl bison flex bzip2 pkgconf libicu-dev zlib1g-dev
	major=$(debian_major)
	mkdir -p "$prefix/source"
	cd "$prefix/source"
	download_source "postgresql-$major"
	tar --extract --strip-components=1 --no-same-owner --file postgresql-*.orig.tar.bz2
	quietly ./configure --prefix="$prefix" --enable-cassert --with-icu --without-readline \
		CFLAGS='-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all'
	quietly make -s -j"$(nproc)" install-world-bin
	rm -rf "$prefix/source"
}

need_cached sanitized build_server
unset PG
export PG_CONFIG=$cache/sanitized/bin/pg_config

cd "$checkout"
if (($# == 0)); then
	mapfile -t names < <(test_names test/unit/*.c sql/*.sql test/isolation/specs/*.spec)
	set -- "${names[@]}"
fi
exec scripts/test.sh "$@"
