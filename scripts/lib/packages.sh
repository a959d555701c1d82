# shellcheck shell=bash
# Installs the Debian packages that are missing, and disturbs no server.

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

# Sets PG_CONFIG, unless the user has: to the newest installed server that is
# supported, or else to Debian's default one.
need_postgres() {
	need_packages gcc libc6-dev
	[[ -z ${PG_CONFIG-} ]] || return 0

	local major
	major=$(printf '%s\n' /usr/lib/postgresql/1[5-8]/bin/postgres | tail -n 1 | cut -d/ -f5)
	if [[ ! $major =~ ^[0-9]+$ ]]; then
		apt_get update
		major=$(apt-cache depends postgresql | grep -oP 'postgresql-\K\d+$')
		install_server "postgresql-$major"
	fi
	need_packages "postgresql-server-dev-$major"
	PG_CONFIG=/usr/lib/postgresql/$major/bin/pg_config
}
