# DDL and lookups do work for the caches that they touch, and not for all.

use strict;
use warnings;

use Cachethru qw(start_node sql sqlstate lookup session);
use Test::More;

my $node = start_node('many_caches', 'max_locks_per_transaction = 256');
my $ALL_ACTIVE = q{SELECT bool_and(state = 'active') FROM cache_definitions};

# Every tenant uses the same names.  outer_rate() finds rate() by search_path.
sub add_tenants {
	my ($from, $to) = @_;
	return sql($node, join '', map { <<"SQL" } $from .. $to);
CREATE SCHEMA t$_;
SET search_path = t$_, public;
CREATE TABLE rates AS SELECT 1 AS low, 2 AS high;
CREATE FUNCTION rate() RETURNS int LANGUAGE sql AS 'SELECT low FROM t$_.rates';
CREATE FUNCTION outer_rate() RETURNS int LANGUAGE sql AS 'SELECT Rate()';
CREATE VIEW spend AS SELECT id, total * outer_rate() AS due FROM orders WHERE tenant = $_;
CREATE VIEW plain AS SELECT id, total FROM orders WHERE tenant = $_;
SELECT cache_create('spend', key => 'id'), cache_create('plain', key => 'id');
SQL
}

sql($node, <<'SQL');
CREATE TABLE orders AS SELECT n AS tenant, 1 AS id, 10 AS total FROM generate_series(1, 200) n;
CREATE TABLE other (id int);
CREATE VIEW other_view AS SELECT 1 AS one;
CREATE FUNCTION other() RETURNS int LANGUAGE sql AS 'SELECT 1';
CREATE SCHEMA elsewhere;
CREATE FUNCTION elsewhere.rate() RETURNS int RETURN 1;
SQL

# Rows of a catalog that statements fetch or write, after a first run of them.
sub catalog_work {
	my ($catalog, $counter, $statements) = @_;
	my $count = "SELECT $counter FROM pg_stat_xact_sys_tables WHERE relname = '$catalog'";
	my @lines = split /\n/, sql($node, "BEGIN; $statements; ROLLBACK;
		BEGIN; $count; $statements; $count; ROLLBACK");
	my ($before, $after) = grep { /^\d+$/ } @lines;
	return $after - $before;
}

sub measure {
	my $read = 'seq_tup_read + idx_tup_fetch';
	return (
		'labels read to replace a function' => catalog_work('pg_seclabel', $read,
			q{CREATE OR REPLACE FUNCTION other() RETURNS int LANGUAGE sql AS 'SELECT 2'}),
		'labels read to create a view again' => catalog_work('pg_seclabel', $read,
			'DROP VIEW t1.plain; CREATE VIEW t1.plain AS SELECT id, total FROM orders'),
		'labels read to create a cache' => catalog_work('pg_seclabel', $read,
			q{SELECT FROM cache_create('other', key => 'id')}),
		'scans to name a trigger' => catalog_work('pg_trigger', 'seq_scan',
			q{CREATE TABLE rates (id int); SELECT FROM cache_create('rates', key => 'id')}),
		'triggers written to rename a column' => catalog_work('pg_trigger', 'n_tup_upd',
			'ALTER TABLE orders RENAME total TO amount'),
		'bytes of a definition' => sql($node, q{SELECT FROM orders LIMIT 0;
			SELECT FROM cache_get('t1.plain', 1);
			SELECT sum(total_bytes) FROM pg_backend_memory_contexts
			WHERE name = 'cachethru definition'}));
}

add_tenants(1, 10);
my %few = measure();
add_tenants(11, 100);
my %many = measure();
is($many{$_}, $few{$_}, "the $_ do not grow") for sort keys %few;

my $locker = session($node);

# The errors and warnings of statements, which must not wait for the locker.
sub complaints {
	my ($statements) = @_;
	return ($node->psql('postgres',
		"\\set VERBOSITY sqlstate\nSET statement_timeout = '60s'; $statements"))[2];
}

$locker->run('BEGIN; LOCK t2.rates, orders');
for my $statement (
	q{CREATE OR REPLACE FUNCTION other() RETURNS int LANGUAGE sql AS 'SELECT 3'},
	'CREATE OR REPLACE FUNCTION elsewhere.rate() RETURNS int RETURN 2',
	'ALTER FUNCTION other STABLE',
	'CREATE OR REPLACE VIEW other_view AS SELECT 2 AS one',
	'ALTER TABLE other RENAME id TO number',
	q{ALTER TABLE t1.rates ALTER low SET DEFAULT 0, ALTER low SET STATISTICS 10})
{
	is(complaints($statement), '', "no wait: $statement");
}
for my $statement ('ALTER TABLE t1.rates ADD note text', 'ALTER FUNCTION t1.rate COST 5')
{
	like(complaints($statement), qr/^[^\n]*WARNING: +55P03$/, "a brief wait: $statement");
}
$locker->run('ROLLBACK; BEGIN; LOCK t2.rates');
is(complaints(q{CREATE OR REPLACE FUNCTION t1.rate() RETURNS int LANGUAGE sql
		AS 'SELECT high FROM t1.rates'}),
	'', q{a function does not wait for the callers of another tenant's});
$locker->run('ROLLBACK');
is(sql($node, $ALL_ACTIVE), 't', 'its own callers have followed it');

# However a function's text spells a name, the cache follows what it stands for.
sql($node, <<'SQL');
CREATE SCHEMA "Odd one";
CREATE TABLE wide AS SELECT 1 AS a, 2 AS b;
CREATE FUNCTION "Odd one"."Pick""it"() RETURNS int RETURN 0;
CREATE FUNCTION pick() RETURNS int RETURN 0;
CREATE FUNCTION pick_for(int) RETURNS int RETURN 0;
CREATE OPERATOR @@@@ (FUNCTION = pick_for, RIGHTARG = int);
CREATE VIEW picked AS SELECT 0 AS n;
CREATE FUNCTION middle() RETURNS int LANGUAGE sql AS 'SELECT 0';
CREATE VIEW top AS SELECT middle();
SELECT cache_create('top', key => '');
SQL
my %spellings = (
	'PICK()' => 'FUNCTION pick() RETURNS int RETURN',
	'"public"."pick"()' => 'FUNCTION pick() RETURNS int RETURN',
	'public . pick()' => 'FUNCTION pick() RETURNS int RETURN',
	'U&"p\0069ck"()' => 'FUNCTION pick() RETURNS int RETURN',
	'"Odd one"."Pick""it"()' => 'FUNCTION "Odd one"."Pick""it"() RETURNS int RETURN',
	'@@@@1' => 'FUNCTION pick_for(int) RETURNS int RETURN',
	'n FROM picked' => 'VIEW picked (n) AS SELECT');
for my $call (sort keys %spellings) {
	my $replace = "CREATE OR REPLACE $spellings{$call}";
	my $outcome = q{SELECT outcome, value FROM cache_explain('top');};

	is( sql($node, "$replace (SELECT a FROM wide);
			CREATE OR REPLACE FUNCTION middle() RETURNS int LANGUAGE sql AS 'SELECT $call';
			$replace (SELECT b FROM wide); $outcome $outcome"),
		qq{miss|{"middle":2}\nhit|{"middle":2}}, "a call as $call is followed");
}

sql($node, 'ALTER TABLE orders RENAME total TO amount');
is(sql($node, $ALL_ACTIVE), 't', 'all tenants follow a shared column');
my $reader = session($node);
my $READ_ALL = q{SELECT outcome, value::text, count(*)
	FROM generate_series(1, 100) n, cache_explain('t' || n || '.plain', 1) GROUP BY 1, 2};
$reader->run($READ_ALL);
sql($node, 'ALTER VIEW t7.plain RENAME total TO paid');
is( $reader->run("$READ_ALL ORDER BY 1, 2"),
	qq{hit|{"id":1,"total":10}|99\nmiss|{"id":1,"paid":10}|1},
	'a backend that holds many definitions hears of a change to one');

sql($node, 'DROP SCHEMA ' . join(', ', map { "t$_" } 2 .. 100) . ' CASCADE');
is(sql($node, q{SELECT tgnargs FROM pg_trigger WHERE tgrelid = 'orders'::regclass}),
	6, 'dropping many caches at once leaves the watches of the others');
is(sql($node, 'SELECT sum(entries) = (SELECT entries FROM cache_memory) FROM cache_stats'),
	't', 'and only their entries');

# A trigger's arguments are counted in 16 bits.
sql($node, <<'SQL');
CREATE TABLE crowded AS SELECT 1 AS id;
CREATE VIEW last AS TABLE crowded;
CREATE VIEW too_many AS TABLE crowded;
SELECT format('CREATE TRIGGER filled AFTER INSERT OR UPDATE OR DELETE ON crowded FOR EACH ROW
	EXECUTE FUNCTION cachethru.note_write(%s)', string_agg($$'public.top', '', '*'$$, ', '))
FROM generate_series(1, 10921) \gexec
SELECT cache_create('last', key => 'id');
SQL
is(sqlstate($node, q{SELECT cache_create('too_many', key => 'id')}),
	'54000', 'a full trigger refuses another cache');
lookup($node, q{'last', 1});
is(lookup($node, q{'last', 1}), 'hit|{"id":1}', 'and serves the last that fitted');

$_->quit for $locker, $reader;
done_testing();
