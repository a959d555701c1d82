# Transactions that end in unusual ways disturb no other cache.

use strict;
use warnings;

use Cachethru qw(start_node sql counter lookup session);
use Test::More;

# With little memory, many keys share each stamp word.
my $node = start_node(
	'odd',
	'cachethru.memory = 4MB',
	'max_prepared_transactions = 1');
my ($host, $port) = ($node->host, $node->port);

sql($node, <<"SQL");
CREATE EXTENSION postgres_fdw;
CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw
	OPTIONS (host '$host', port '$port', dbname 'postgres');
CREATE USER MAPPING FOR CURRENT_USER SERVER loopback;
CREATE TABLE remote (id int);
CREATE TABLE parted (id int) PARTITION BY RANGE (id);
CREATE TABLE near PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (0);
CREATE TABLE items (id int PRIMARY KEY);
SELECT cache_create(source, key => 'id', bloom => false)
FROM unnest('{parted, items}'::regclass[]) source;
CREATE FOREIGN TABLE far PARTITION OF parted FOR VALUES FROM (0) TO (MAXVALUE)
	SERVER loopback OPTIONS (table_name 'remote');
SQL

# Neighbouring keys would have neighbouring words.
my $IDS   = 'generate_series(1000, 100000, 1000)';
my $FOUND = "SELECT count(cache_get('items', id)) FROM $IDS id";

sql($node, "$FOUND; $FOUND");
is(counter($node, 'items', 'negative_hits'), 100, 'absent keys are stored');
sql($node, "INSERT INTO items SELECT $IDS");

# A foreign partition inherits the trigger, and writing to it takes no xid.
is( sql($node, <<'SQL'), '', 'a transaction writes with no xid');
BEGIN;
INSERT INTO parted SELECT generate_series(1, 3000);
SELECT pg_current_xact_id_if_assigned();
COMMIT;
SQL
is(sql($node, $FOUND), 100, 'which brings no old entry back');

sql($node, <<'SQL');
BEGIN;
ALTER TABLE parted DETACH PARTITION near;
PREPARE TRANSACTION 'ddl';
SQL
my $session = session($node);
is( $session->run(
		q{BEGIN; SAVEPOINT s; COMMIT PREPARED 'ddl'; ROLLBACK TO s}),
	'ERROR:  25001',
	'COMMIT PREPARED fails in a savepoint');
is(lookup($node, q{'items', 1000}),
	'hit|{"id":1000}', 'and holds up no new session');
$session->quit;

done_testing();
