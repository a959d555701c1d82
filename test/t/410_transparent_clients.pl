# Transparent caches and clients that are not plain readers: named portals, a
# new subscriber, and pg_dump.

use strict;
use warnings;

use Cachethru qw(start_node sql counter wait_until);
use Cachethru::Wire;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('publisher', 'wal_level = logical');

sql($node, <<'SQL');
CREATE TABLE items (id int PRIMARY KEY, n int);
INSERT INTO items VALUES (1, 0), (2, 0);
CREATE VIEW simple AS SELECT id, n FROM items;
CREATE VIEW grouped AS SELECT id, sum(n) AS n FROM items GROUP BY id;
CREATE FUNCTION step() RETURNS int IMMUTABLE RETURN 0;
SELECT cache_create(s, key => 'id', transparent => true)
FROM unnest('{items, simple, grouped}'::regclass[]) s;
SQL

my $client = Cachethru::Wire->new($node);

# One statement serves both kinds of portal, whichever kind of plan it has.
for my $mode (qw(force_generic_plan force_custom_plan)) {
	for my $source (qw(items simple)) {
		my $name = "$source $mode";
		my @seen;

		$client->query("SET plan_cache_mode = $mode; UPDATE items SET n = 0");
		$client->prepare($name, "SELECT n + step() FROM $source WHERE id = \$1");
		sql($node, 'SELECT cache_stats_reset()');
		for (1 .. 3) {
			push @seen, map { $client->open_portal('', $name, 1, 0) } 1, 2;
			$client->query('BEGIN');
			push @seen, $client->open_portal('c', $name, 1, 1),
			  $client->query('UPDATE items SET n = n + 1 WHERE CURRENT OF c RETURNING n');
			$client->query('COMMIT');
		}
		is("@seen", '0 0 0 1 1 1 1 2 2 2 2 3', "$name: WHERE CURRENT OF finds the row");
		is(counter($node, $source, 'hits, misses'), '3|3', "$name: the unnamed portal hits");
	}
}

$client->query('SET plan_cache_mode = force_generic_plan');
$client->prepare('kept', 'SELECT n + step() FROM items WHERE id = $1');
is($client->open_portal('c', 'kept', 1, 0), 3, 'a named portal runs the ordinary plan');
sql($node, 'CREATE OR REPLACE FUNCTION step() RETURNS int IMMUTABLE RETURN 100');
is($client->open_portal('c', 'kept', 1, 0), 103, 'which is not kept past DDL');

$client->prepare('sum', 'SELECT n FROM grouped WHERE id = $1');
is(join(' ', map { $client->open_portal('c', 'sum', 1, 0) } 1, 2), '3 3', 'a grouped view');
is(counter($node, 'grouped', 'hits, misses'), '1|1', 'cannot be updated, so any portal hits');

# The publisher copies a partitioned table with a SELECT.
my $TABLE = <<'SQL';
CREATE TABLE events (id int PRIMARY KEY, topic int) PARTITION BY HASH (id);
CREATE TABLE events_0 PARTITION OF events FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SQL
my $subscriber = start_node('subscriber');
my $connection = $node->connstr('postgres');

sql($node, $TABLE . <<'SQL');
INSERT INTO events VALUES (1, 7);
CREATE PUBLICATION whole FOR TABLE events WITH (publish_via_partition_root);
CREATE PUBLICATION filtered FOR TABLE events WHERE (id = 2) WITH (publish_via_partition_root);
SQL

for ([ whole => '', 'true', '1 2' ], [ filtered => 'id', 'id = 2', '2' ]) {
	my ($publication, $key, $condition, $rows) = @$_;
	my $read = "SELECT id, topic FROM events WHERE $condition";
	my $old  = sql($node, <<"SQL");
DELETE FROM events WHERE id = 2;
SELECT FROM cache_create('events', key => '$key', consistency => 'ttl', ttl => '1h',
	negative_ttl => '1h', transparent => true);
$read;
SQL

	sql($node, 'INSERT INTO events VALUES (2, 7)');
	is(sql($node, $read), $old, "$publication: an application reads the old rows");
	sql($subscriber,
		"$TABLE CREATE SUBSCRIPTION s CONNECTION \$\$$connection\$\$ PUBLICATION $publication");
	wait_until($subscriber, q{SELECT bool_and(srsubstate IN ('r', 's')) FROM pg_subscription_rel});
	is(sql($subscriber, q{SELECT string_agg(id::text, ' ' ORDER BY id) FROM events}),
		$rows, "$publication: a new subscriber gets the new ones");
	sql($subscriber, 'DROP SUBSCRIPTION s; DROP TABLE events');
}

# pg_dump copies a foreign table, or an extension's filtered one, with a SELECT.
sql($node, <<"SQL");
CREATE EXTENSION postgres_fdw;
CREATE SERVER self FOREIGN DATA WRAPPER postgres_fdw
	OPTIONS (host '@{[ $node->host ]}', port '@{[ $node->port ]}', dbname 'postgres');
CREATE USER MAPPING FOR CURRENT_USER SERVER self;
CREATE FOREIGN TABLE remote (id int, n int) SERVER self OPTIONS (table_name 'items');
SELECT cache_create('remote', key => '', consistency => 'ttl', ttl => '1h', transparent => true);
TABLE remote;
UPDATE items SET n = 4242;
SQL
unlike(sql($node, 'TABLE remote'), qr/4242/, 'an application reads old foreign rows');
for my $form ('--data-only', '--inserts') {
	command_like(
		[ 'pg_dump', $form, '--table=remote', '--include-foreign-data=self', $connection ],
		qr/4242/, "pg_dump $form writes the new ones");
}

done_testing();
