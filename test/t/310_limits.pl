# The cache works right up to each limit.

use strict;
use warnings;

use Cachethru qw(start_node sql sqlstate counter lookup);
use Test::More;

my $node = start_node('limits', 'cachethru.memory = 32MB',
	'max_locks_per_transaction = 256');

# Looks a key up twice before a write to its row, and twice after.
sub outcomes {
	my ($source, $key) = @_;
	my $look = "SELECT outcome, value -> 'v' FROM cache_explain('$source', $key);" x 2;

	return sql($node, "UPDATE $source SET v = 1; $look UPDATE $source SET v = 2; $look")
	  =~ tr/|\n/ /r;
}
my $CACHED = 'miss 1 hit 1 miss 2 hit 2';

my $columns = join ', ', map { "c$_" } 1 .. 32;
my $values  = join ', ', 1 .. 32;
sql($node, <<"SQL");
CREATE TABLE wide ($columns, v) AS VALUES ($values, 0);
ALTER TABLE wide ADD PRIMARY KEY ($columns);
CREATE VIEW over_wide AS TABLE wide;
SELECT cache_create('wide'), cache_create('over_wide', key => '$columns');
CREATE TABLE long AS SELECT repeat('x', n) AS k, 0 AS v FROM unnest('{4096, 4097}'::int[]) n;
SELECT cache_create('long', key => 'k', bloom => false);
SQL
is(outcomes($_, $values), $CACHED, "32 key columns: $_") for qw(wide over_wide);
like(lookup($node, "'over_wide', " . $values =~ s/32/33/r),
	qr/^miss\|$/, 'the last of them counts');

is(outcomes('long', "repeat('x', 4096)"), $CACHED, 'a key of 4096 bytes');
is( outcomes('long', "repeat('x', 4097)"),
	'bypass 1 bypass 1 bypass 2 bypass 2',
	'a longer one is answered from the table');

sql($node, <<'SQL');
CREATE TABLE numbers AS SELECT generate_series(1, 50000) AS id;
ALTER TABLE numbers ADD PRIMARY KEY (id);
SELECT cache_create('numbers', bloom => false);
SQL
is(sql($node, <<'SQL' x 2), "t\nt", 'a batch of 1,000,000 keys');
SELECT ARRAY(SELECT id FROM cache_get_many(NULL::numbers, keys)) = keys
FROM (SELECT array_agg(n % 50000 + 1) FROM generate_series(1, 1000000) n) batch (keys);
SQL
is(counter($node, 'numbers', 'misses, hits, loads < 10'),
	'50000|1950000|t', 'loads each key once, in a few queries, and then hits');

# Each view reads the one before it twice, so the last expands to millions.
sql($node, <<'SQL');
CREATE TABLE twice_0 AS SELECT 1 AS id;
SELECT format('CREATE VIEW twice_%s AS TABLE twice_%s UNION ALL TABLE twice_%2$s', n, n - 1)
FROM generate_series(1, 24) n \gexec
SELECT cache_create('twice_8', key => 'id');
SQL
is(sql($node, q{SELECT outcome, row_count FROM cache_explain('twice_8', 1);} x 2),
	"miss|256\nhit|256", 'a view of hundreds of queries');
is( sqlstate($node, q{SET statement_timeout = '30s';
		SELECT cache_create('twice_24', key => 'id')}),
	'54000', 'one of millions is refused without being expanded');

# One cache for each 32 kB.  Every tenth is on a view, and those share a table.
sql($node, <<'SQL');
DROP TABLE wide, long, numbers, twice_0 CASCADE;
CREATE TABLE shared AS SELECT 1 AS id, 0 AS v;
DO $$
BEGIN
	FOR n IN 1..1024 LOOP
		EXECUTE format(CASE WHEN n % 10 = 0
			THEN 'CREATE VIEW t%s AS SELECT id, v, %1$s AS n FROM shared'
			ELSE 'CREATE TABLE t%s AS SELECT id, v, %1$s AS n FROM shared' END, n);
		PERFORM cache_create(('t' || n)::regclass, key => 'id');
		COMMIT;
	END LOOP;
END
$$;
SQL

sub read_all {
	return sql($node, <<'SQL') =~ tr/\n/ /r;
SELECT outcome, value ->> 'v', count(*)
FROM generate_series(1, 1024) n, cache_explain('t' || n, 1)
WHERE value ->> 'n' = n::text GROUP BY 1, 2 ORDER BY 1, 2
SQL
}
is(read_all(), 'miss|0|1024', '1,024 caches load');
is(read_all(), 'hit|0|1024',  'and hit');
sql($node, 'UPDATE shared SET v = 1; UPDATE t1024 SET v = 1');
like(read_all(), qr/^hit\|0\|9\d\d (miss\|0\|\d )?miss\|1\|103$/, 'writes reach their own');
is( sql($node, q{SELECT count(*), max(max_caches) FROM cache_definitions
		JOIN cache_stats USING (source), cache_memory WHERE state = 'active'}),
	'1024|1024',
	'all are listed');

my $one_more = q{SELECT cache_create('shared', key => 'id')};
is(sqlstate($node, $one_more), '53400', 'one more is refused');
is(sqlstate($node, q{SELECT cache_create('t1', key => 'n')}),
	'00000', 'one can still be redefined');

# A copy of the database has definitions that there is no room for.
sql($node, 'CREATE DATABASE copy TEMPLATE postgres', 'template1');
my $in_copy = q{SELECT outcome, value -> 'n', reason FROM cache_explain('t2', 1);};
like(sql($node, $in_copy, 'copy'),
	qr/^bypass\|2\|.*cachethru\.memory/, 'a copy bypasses, and says why');
like(sql($node, q{SELECT state, reason FROM cache_definitions WHERE source = 't2'::regclass}, 'copy'),
	qr/^bypassed\|.*cachethru\.memory/, 'so does cache_definitions');
sql($node, 'DROP TABLE t1');
is(sql($node, $in_copy x 2, 'copy'), "miss|2|\nhit|2|", 'until there is room');

done_testing();
