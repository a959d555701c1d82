# shellcheck shell=bash
# Runs tests on a server with run-time checks, which no package has.  The first
# run builds it from Debian's source package, and the extension inherits its flags.

# shellcheck source=scripts/lib/sandbox.sh
source "$(dirname "${BASH_SOURCE[0]}")/sandbox.sh"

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

	echo "Building PostgreSQL in $prefix, which takes a while"
	need_packages gcc libc6-dev perl bison flex bzip2 pkgconf libicu-dev libxml2-dev zlib1g-dev
	major=$(debian_major)
	mkdir -p "$prefix/source"
	cd "$prefix/source"
	download_source "postgresql-$major"
	tar --extract --strip-components=1 --no-same-owner --file postgresql-*.orig.tar.bz2
	quietly ./configure --prefix="$prefix" --enable-cassert --with-icu --with-libxml \
		--without-readline CFLAGS="$server_cflags"
	quietly make -s -j"$(nproc)" install-world-bin
	rm -rf "$prefix/source"
}

# test_checked BUILD CFLAGS [TEST...]: with no tests named, all but the TAP files.
test_checked() {
	local build=$1 server_cflags=$2 names=("${@:3}")

	need_cached "$build" build_server
	unset PG
	export PG_CONFIG=$cache/$build/bin/pg_config

	cd "$checkout"
	if ((${#names[@]} == 0)); then
		mapfile -t names < <(test_names test/unit/*.c sql/*.sql test/isolation/specs/*.spec)
	fi
	exec scripts/test.sh "${names[@]}"
}
