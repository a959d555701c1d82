# shellcheck shell=bash
# What examples/ needs.  Source it after packages.sh.

# Debian's node-pg cannot be installed beside a Node.js from elsewhere.
install_node_pg() {
	npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$1" pg@8.23.1
}

need_drivers() {
	need_packages python3-psycopg libpostgresql-jdbc-java
	command -v javac >/dev/null || need_packages default-jdk-headless
	command -v npm >/dev/null || need_packages npm
	need_cached node-pg install_node_pg
	export NODE_PATH=${cache:?}/node-pg/node_modules
}
