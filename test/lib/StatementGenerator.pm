package StatementGenerator;

# Random statements against transparent caches, and random changes to make
# between them.  Every source has the columns k, a, b and t, and its key is k.
# The data is skewed: key 1 has half of all events.  The caller seeds rand().

use strict;
use warnings;

use Exporter   qw(import);
use List::Util qw(shuffle sum);

our @EXPORT_OK = qw(schema statement key change setting);

my $KEYS = 12;

my @SOURCES = qw(accounts events documents regions parts spend spend profiles scored
  recent ranked personal teams);

sub pick {
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

sub chance {
	my ($share) = @_;
	return rand() < $share;
}

sub define {
	my ($source) = @_;
	my $key = $source eq 'teams' ? '' : 'k';
	return "SELECT FROM cache_create('$source', key => '$key', bloom => false, "
	  . 'trust_immutable => true, transparent => true)';
}

sub schema {
	return <<'SQL' . join '', map { define($_) . ";\n" } @SOURCES }
SET client_min_messages = warning;
CREATE ROLE reader;
CREATE ROLE stranger;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;

CREATE TABLE accounts (k int PRIMARY KEY, a int, b int, t text);
INSERT INTO accounts SELECT i, i % 5, i % 3, 'account ' || i FROM generate_series(1, 2000) i;
CREATE INDEX ON accounts (t);
CREATE POLICY even ON accounts USING (k % 2 = 0);

CREATE TABLE events (k int, a int, b int PRIMARY KEY, t text);
INSERT INTO events SELECT CASE WHEN i % 2 = 0 THEN 1 ELSE i / 2 % 500 END, i % 997, i,
	repeat('e', 300) FROM generate_series(1, 6000) i;
CREATE INDEX ON events (k);
CREATE INDEX events_k_a ON events (k, a);

CREATE TABLE documents (LIKE accounts INCLUDING INDEXES);
ALTER TABLE documents DROP CONSTRAINT documents_pkey, ADD UNIQUE (k), ALTER t SET STORAGE EXTERNAL;
DROP INDEX documents_t_idx;
INSERT INTO documents SELECT k, a, b, repeat(t, CASE k WHEN 2 THEN 80000 ELSE 1 END) FROM accounts;

CREATE TABLE regions AS SELECT k, a, b, t FROM accounts WHERE k <= 5;
CREATE TABLE teams (k int PRIMARY KEY, a int, b int, t text);
INSERT INTO teams SELECT k - 1, a, b, 'team ' || k FROM accounts WHERE k <= 20;

CREATE TABLE parts (k int PRIMARY KEY, a int, b int, t text) PARTITION BY HASH (k);
CREATE TABLE parts_0 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parts TABLE accounts;

CREATE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN n * 2; END';
CREATE VIEW spend AS
	SELECT k, count(*)::int AS a, max(b) AS b, min(t) AS t FROM events GROUP BY k;
CREATE VIEW profiles AS
	SELECT u.k, u.a, (SELECT max(e.b + e.a) FROM events e WHERE e.k = u.k) AS b, m.t
	FROM accounts u LEFT JOIN teams m ON m.k = u.a;
CREATE VIEW scored AS SELECT k, a, slow(b) AS b, t FROM accounts;
CREATE VIEW recent AS SELECT k, a, b, t FROM events WHERE b > 1000;
CREATE VIEW ranked AS SELECT k, a, rank() OVER (ORDER BY b DESC)::int AS b, t FROM accounts;
CREATE VIEW personal AS
	SELECT k, a, b, current_user || current_setting('app.tenant', true) AS t FROM accounts;
VACUUM ANALYZE accounts, documents, regions, teams, parts;
ANALYZE events;
SQL

sub key {
	return chance(0.3) ? 1 : chance(0.03) ? 'NULL' : 1 + int rand $KEYS;
}

# In a statement, $1 stands for a key and $2 for a limit.
sub key_condition {
	my ($alias) = @_;
	my $list    = join ', ', '$1', map { key() } 0 .. rand 3;

	return pick("$alias.k = \$1", "\$1 = $alias.k", "$alias.k = \$1 AND 1 = 1") if chance(0.7);
	return pick(
		"$alias.k IN ($list)",
		"$alias.k IN ($list)",
		"$alias.k = ANY (ARRAY[$list])",
		"$alias.k IN (" . join(', ', 1 .. 150) . ')',
		"$alias.k BETWEEN \$1 AND 3",
		'true');
}

sub where {
	my ($alias) = @_;
	my $further = pick('a = 2', 'a > 1', 'b = 2', 'b < 40', 't IS NOT NULL', q{t = 'account 3'}, 'k > 1');

	return 'WHERE ' . key_condition($alias) . (chance(0.2) ? " AND $alias.$further" : '');
}

sub columns {
	return pick('*', 's.k, s.a, s.b, s.t') if chance(0.55);
	my @columns = shuffle qw(s.k s.a s.b s.t), pick('1', 's.a + s.b', 'length(s.t)', 'md5(s::text)');
	return join ', ', @columns[ 0 .. rand 3 ];
}

sub from {
	return 'FROM ' . pick(@SOURCES) . ' s ' . where('s');
}

sub read_rows {
	return 'SELECT ' . columns() . ' ' . from();
}

sub order {
	return 'ORDER BY ' . join ', ', map { "s.$_" . pick('', '', ' DESC') } shuffle qw(k a b);
}

sub limit {
	return 'LIMIT ' . pick(1, 1, 21, '$2');
}

sub aggregate {
	return pick('count(*)', 'sum(s.a)', 'min(s.a)', 'max(s.k)', 'count(DISTINCT s.b), max(s.b)');
}

sub join_rows {
	my $other = pick(qw(accounts teams regions));
	return
		'SELECT '
	  . pick('count(*)', 's.k, s.a', 's.a, o.t')
	  . ' FROM '
	  . pick(@SOURCES) . ' s '
	  . pick('JOIN', 'LEFT JOIN')
	  . " $other o ON o.k = s.a "
	  . where('s');
}

# Weight, and a function that returns the text and how to compare the rows.
my @FORMS = (
	[ 12, sub { read_rows() } ],
	[ 3,  sub { return (read_rows() . ' ' . order(), is_ordered => 1) } ],
	[ 3,  sub { return (read_rows() . ' ' . order() . ' ' . limit(), is_ordered => 1) } ],
	[ 5,  sub { my $all = read_rows(); return ("$all " . limit(), drawn_from => $all) } ],
	[ 1,  sub { 'SELECT 10 / s.a ' . from() } ],
	[ 2,  sub { 'SELECT ' . aggregate() . ' ' . from() } ],
	[ 1,  sub { 'SELECT s.k, ' . aggregate() . ' ' . from() . ' GROUP BY ' . pick('s.k', 'ROLLUP (s.k)') } ],
	[ 1,  sub { 'SELECT DISTINCT s.a ' . from() } ],
	[ 1,  sub { 'SELECT s.b, rank() OVER (ORDER BY s.a) ' . from() } ],
	[ 1,  sub { 'SELECT unnest(ARRAY[s.a, s.b]) ' . from() } ],
	[ 2,  sub { 'SELECT ' . aggregate() . ' FROM (SELECT * ' . from() . ') s' } ],
	[ 1,  sub { 'SELECT * FROM (SELECT * ' . from() . pick('', ' OFFSET 0') . ') w WHERE a = 2' } ],
	[ 1,  sub { 'SELECT EXISTS (' . read_rows() . ')' } ],
	[ 2,  sub { 'SELECT (SELECT s.b ' . from() . '), (SELECT count(*) ' . from() . ')' } ],
	[ 1,  sub { 'SELECT count(*) FROM teams WHERE k IN (SELECT s.a ' . from() . ')' } ],
	[ 1,  sub { 'SELECT (SELECT max(s.b) ' . from() . ' AND s.a = o.a) FROM regions o' } ],
	[ 1,  sub { 'WITH w AS (SELECT * ' . from() . ') SELECT a FROM w' } ],
	[   1,
		sub { join pick(' UNION ', ' UNION ALL ', ' EXCEPT '), map { 'SELECT s.a ' . from() } 1, 2 }
	],
	[ 3, sub { join_rows() } ]);

# Returns a hash: the text, is_ordered if it fixes the order of its rows, and
# drawn_from if they are any few of that other statement's.
sub statement {
	my $draw = rand sum map { $_->[0] } @FORMS;
	my ($form) = grep { ($draw -= $_->[0]) < 0 } @FORMS;

	return { text => $form->[1]->() };
}

sub write_rows {
	my $table = pick(qw(accounts accounts events events documents regions parts teams));
	my $key   = key();

	return "UPDATE $table SET a = (a + 1) % 5 WHERE k = $key AND (k <> 1 OR b < 20)" if chance(0.6);
	return "DELETE FROM $table WHERE k = $key AND k > 2" if chance(0.4);
	return "INSERT INTO $table VALUES ($key, 2, 6001 + " . int(rand 1e6) . ", 'new')";
}

# A write or some DDL, for a superuser.  It may fail.
sub change {
	my $source = pick(@SOURCES);

	return write_rows() if chance(0.8);
	return pick(
		"REVOKE SELECT ON $source FROM reader; GRANT SELECT (k, a) ON $source TO reader",
		'GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader',
		'ALTER TABLE accounts ' . pick('ENABLE', 'DISABLE', 'DISABLE') . ' ROW LEVEL SECURITY',
		pick('DROP INDEX events_k_a',   'CREATE INDEX events_k_a ON events (k, a)'),
		pick('DROP INDEX regions_k',    'CREATE UNIQUE INDEX regions_k ON regions (k)'),
		pick('ALTER TABLE parts ADD c int DEFAULT 3', 'ALTER TABLE parts DROP c'),
		'ALTER TABLE regions ALTER b TYPE ' . pick('int', 'bigint'),
		'CREATE OR REPLACE VIEW recent AS SELECT k, a, b, t FROM events WHERE b > ' . int rand 2000,
		'CREATE OR REPLACE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql '
		  . q{AS 'BEGIN RETURN n * }
		  . int(rand 9)
		  . q{; END'},
		"SELECT FROM cache_drop('$source'); " . write_rows() . '; ' . define($source),
		"SELECT FROM cache_invalidate('$source')",
		'ANALYZE accounts');
}

# For a reading session.
sub setting {
	return pick(
		'RESET ROLE',
		'RESET ROLE',
		'SET ROLE reader',
		chance(0.2) ? 'SET ROLE stranger' : 'SET ROLE reader',
		'SET app.tenant = ' . pick('north', 'south'),
		'SET plan_cache_mode = ' . pick(qw(auto force_generic_plan force_custom_plan)));
}

1;
