# shellcheck shell=bash
# Installs the packages that are missing, and disturbs no server.

# For builds of PostgreSQL.  Root runs them as a user who cannot enter its home.
cache=${XDG_CACHE_HOME:-~/.cache}/cachethru
if ((EUID == 0)); then cache=/var/cache/cachethru; fi

die() {
	echo "$*" >&2
	exit 1
}

as_root() {
	if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_get() {
	# needrestart would restart the servers that use an updated library.
	as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
		apt-get -qq -o DPkg::Lock::Timeout=600 "$@" >/dev/null
}

# On systems other than Debian, installing is left to the user.
is_missing() {
	command -v dpkg-query >/dev/null &&
		[[ $(dpkg-query -Wf '${db:Status-Status}' "$1" 2>/dev/null) != installed* ]]
}

need_packages() {
	local package missing=()
	for package; do
		if is_missing "$package"; then missing+=("$package"); fi
	done
	((${#missing[@]})) || return 0
	echo "Installing ${missing[*]}"
	apt_get update
	apt_get install --no-install-recommends --no-upgrade --no-remove "${missing[@]}"
}

# Debian starts a daemon when it is installed; we want only its program.
need_daemon() {
	is_missing "$1" || return 0
	need_packages "$1"
	as_root invoke-rc.d --quiet "$1" stop
	as_root update-rc.d "$1" disable
}

# Installs server package $1 without the "main" cluster that comes with it.
install_server() (
	conf=/etc/postgresql-common/createcluster.d/cachethru.conf
	trap 'as_root rm -f "$conf"' EXIT
	as_root mkdir -p "${conf%/*}"
	echo 'create_main_cluster = false' | as_root tee "$conf" >/dev/null
	need_packages "$1"
)

# Prints the major version of Debian's default server.
debian_major() {
	apt_get update
	apt-cache depends postgresql | grep -oP 'postgresql-\K\d+$'
}

# need_cached NAME COMMAND: has COMMAND fill the folder $cache/NAME, only once.
need_cached() (
	folder=$cache/$1
	umask 022
	mkdir -p "$cache"
	exec 9>"$folder.lock"
	flock 9
	[[ ! -e $folder/complete ]] || return 0
	rm -rf "$folder"
	"$2" "$folder"
	touch "$folder/complete"
)

install_from_conda() {
	command -v micromamba >/dev/null ||
		die "PG=$PG needs micromamba. Install it, or set PG_CONFIG instead."
	echo "Installing conda-forge's PostgreSQL $PG in $1"
	micromamba create --quiet --yes --prefix "$1" --override-channels \
		--channel conda-forge "postgresql=$PG"
}

# Sets PG_CONFIG.  With PG, to that major version: Debian's if it has it, or else
# conda-forge's.  Otherwise, unless the user has set it, to the newest installed
# server that is supported, or else to Debian's default one.
need_postgres() {
	local major=${PG-}

	need_packages gcc libc6-dev
	if [[ -z $major ]]; then
		[[ -z ${PG_CONFIG-} ]] || return 0
		major=$(printf '%s\n' /usr/lib/postgresql/1[5-8]/bin/postgres | tail -n 1 | cut -d/ -f5)
		[[ $major =~ ^[0-9]+$ ]] || major=$(debian_major)
	elif [[ $major != 1[5-8] ]]; then
		die 'PG must be 15, 16, 17 or 18'
	elif [[ ! -x /usr/lib/postgresql/$major/bin/postgres ]] &&
		[[ -d $cache/$major || $major != "$(debian_major 2>/dev/null)" ]]; then
		need_cached "$major" install_from_conda
		PG_CONFIG=$cache/$major/bin/pg_config
		return
	fi
	if is_missing "postgresql-$major"; then install_server "postgresql-$major"; fi
	need_packages "postgresql-server-dev-$major"
	PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
}

# Sets tap_modules to the folder of PostgreSQL's Perl modules for tests.  For a
# build that has none, Debian's will do, whatever their version.
need_tap_modules() {
	need_packages perl libipc-run-perl
	for tap_modules in "$(dirname "$("$PG_CONFIG" --pgxs)")/../test/perl" \
		/usr/lib/postgresql/1[5-8]/lib/pgxs/src/test/perl; do
		[[ ! -d $tap_modules ]] || return 0
	done

	local major
	major=$(debian_major)
	need_packages "postgresql-client-$major"
	tap_modules=/usr/lib/postgresql/$major/lib/pgxs/src/test/perl
}
