# shellcheck shell=bash
# A temporary directory, $work, that holds a copy of the checkout, a copy of
# PostgreSQL with the extension installed, and the servers' data.  It goes away
# with the script, and so does everything that runs in it.

set -euo pipefail
shopt -s nullglob

# Otherwise bash goes on after a command that handles Ctrl-C, as apt-get does.
trap 'exit 130' INT TERM HUP PIPE

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=scripts/lib/packages.sh
source "$checkout/scripts/lib/packages.sh"

# The caller's libpq settings would lead to the caller's own server.
for variable in "${!PG@}"; do
	[[ $variable == PG || $variable == PG_* ]] || unset "$variable"
done
unset MAKEFLAGS MAKELEVEL

# A command prefix.  PostgreSQL refuses to run as root.
unprivileged=()
if ((EUID == 0)); then
	unprivileged=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
fi

# Runs a command, and shows its output only if it fails.
quietly() {
	local output
	output=$("$@" 2>&1) || die "$output"
}

remove_sandbox() {
	local pid pidfile
	trap '' INT TERM HUP PIPE
	set +e
	for pid in $(jobs -p); do
		kill "$pid" 2>/dev/null
	done
	wait
	# Interrupted TAP tests leave servers too.
	find "$work" -name postmaster.pid 2>/dev/null | while read -r pidfile; do
		"${unprivileged[@]}" pg_ctl stop -D "${pidfile%/*}" -m immediate &>/dev/null
	done
	rm -rf "$work"
}

# Makes $work, and enters the copy of the checkout.
enter_sandbox() {
	PG_CONFIG=$(realpath "$(command -v "$PG_CONFIG")" 2>/dev/null) ||
		die "PG_CONFIG does not name a program"
	export PG_CONFIG

	work=$(mktemp -d -t cachethru.XXXXXX)
	trap remove_sandbox EXIT

	mkdir "$work/checkout" "$work/postgres"
	cp -R "$checkout"/* "$work/checkout"
	cd "$work/checkout"
	make -s clean

	# The compiler that PostgreSQL was built with need not be on this machine.
	export CC=${CC:-$PWD/scripts/lib/cc.sh}
}

build() {
	make -s -j"$(nproc)" CC="$CC" with_llvm=no "$@"
}

# Copies PostgreSQL under $1.  It finds its files relative to its programs,
# except in conda's builds, whose paths are fixed but padded for rewriting.
copy_postgres() {
	local root=$1 bin lib share
	{ read -r bin && read -r lib && read -r share; } < <("$PG_CONFIG" --bindir --pkglibdir --sharedir)
	cp -R --parents "$bin" "$lib" "$share" "$root"
	export PATH=$root$bin:$PATH

	[[ $(pg_config --pkglibdir) == "$lib" ]] || return 0
	ROOT=$root LIB=$lib SHARE=$share perl -0777 -i -pe '
		my $room = length $ENV{ROOT};
		s/(\Q$ENV{LIB}\E|\Q$ENV{SHARE}\E)\0{$room}(?=\0)/$ENV{ROOT}$1/g
		  or die "this build of PostgreSQL cannot be relocated\n"' "$root$bin/postgres"
}

# Installs into a copy of PostgreSQL, and hands the sandbox over to the
# unprivileged user.
install_extension() {
	echo "Building for $("$PG_CONFIG" --version)"
	copy_postgres "$work/postgres"
	build install DESTDIR="$work/postgres"
	export TMPDIR=$work
	if ((EUID == 0)); then chown -R nobody: "$work"; fi
}

# Starts a server on a private socket, with the arguments as further lines of
# its configuration, and points libpq at it.
start_server() {
	export PGDATA=$work/data PGHOST=$work PGUSER=postgres PGDATABASE=postgres
	quietly "${unprivileged[@]}" initdb --username=postgres --encoding=UTF8 \
		--no-locale --auth=trust --no-sync
	printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$work'" \
		'shared_preload_libraries = cachethru' 'fsync = off' 'autovacuum = off' \
		"$@" >>"$PGDATA/postgresql.conf"
	"${unprivileged[@]}" pg_ctl start --silent --log="$work/server.log" ||
		die "$(<"$work/server.log")"
}

run_sql() {
	psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 "$@"
}

# Prints the names of the tests in these files.
test_names() {
	local file
	for file; do
		[[ $file == sql/cachethru--* ]] || basename "${file%.*}"
	done
}

# keep SUITE FILE...: copies to test-results/, and replaces only those files,
# so that runs of different tests can share the folder.
keep() {
	local folder=$checkout/test-results/$1
	(($# > 1)) || return 0
	mkdir -p "$folder"
	cp "${@:2}" "$folder"
	if ((EUID == 0)); then chown -R --reference="$checkout" "$checkout/test-results"; fi
}
