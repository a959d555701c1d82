# A Bloom filter never rejects a key that the caller can see.

use strict;
use warnings;

use Cachethru qw(start_node sql counter session wait_until pgbench);
use Test::More;

# With so few entries, nearly every lookup asks the filter.  A worker gives up
# on a lock after a share of deadlock_timeout.
my $node = start_node(
	'filter_keys',
	'cachethru.max_entries = 100',
	'deadlock_timeout = 1h',
	'max_prepared_transactions = 1');

# One key, in the middle of the table, is stored out of line.  A lock on the
# index of the TOAST table therefore stops a build halfway, and nobody else.
sql($node, <<'SQL');
CREATE TABLE words (word text PRIMARY KEY, n int);
ALTER TABLE words ALTER word SET STORAGE EXTERNAL;
INSERT INTO words
SELECT CASE n WHEN 5000 THEN repeat('x', 2200) ELSE 'word ' || n END, n
FROM generate_series(1, 10000) n;
ANALYZE words;
CREATE VIEW short_words AS SELECT word FROM words WHERE n <> 5000;

CREATE TABLE seats (aisle text, seat numeric, PRIMARY KEY (aisle, seat))
	PARTITION BY RANGE (seat);
CREATE TABLE front PARTITION OF seats FOR VALUES FROM (0) TO (100);
CREATE TABLE middle (seat numeric NOT NULL, aisle text NOT NULL);
CREATE TABLE back (LIKE middle);
ALTER TABLE seats ATTACH PARTITION middle FOR VALUES FROM (100) TO (200);
INSERT INTO seats SELECT 'a', generate_series(0, 199);
INSERT INTO back SELECT generate_series(200, 299), 'a';

CREATE TABLE events (id bigserial PRIMARY KEY);
SQL

# By source: its rows, the key of one, and the n-th of some absent keys.
my %keys = (
	words => [ 'short_words', 'word', q{'absent ' || n} ],
	seats => [ 'seats', 'aisle, seat * 1.00', q{'absent', n} ],
	events => [ 'events', 'id', '-n' ]);

my ($gate, $writer, $reader, $old_reader) = map { session($node) } 1 .. 4;

sub rejects_absent_keys {
	my ($source) = @_;
	return "SELECT count(*) FILTER (WHERE outcome = 'bloom_reject') > 900
		FROM generate_series(1, 1000) n, cache_explain('$source', $keys{$source}[2])";
}

sub finds_all {
	my ($source, $title, $session) = @_;
	my ($rows, $key) = @{ $keys{$source} };

	return is(
		($session // $reader)->run(
			"SELECT count(*) FILTER (WHERE row_count = 0)
			FROM $rows, cache_explain('$source', $key)"),
		0,
		"$title: every row is found");
}

sub filters_well {
	my ($source, $title, $session) = @_;

	finds_all($source, $title, $session);
	return is(($session // $reader)->run(rejects_absent_keys($source)),
		't', "$title: absent keys are rejected");
}

sub add_words {
	my ($prefix) = @_;
	return "INSERT INTO words SELECT '$prefix ' || n, 0 FROM generate_series(1, 50) n";
}

sub stall_builds {
	my $toast = sql($node,
		q{SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'words'});
	return $gate->run("BEGIN; REINDEX INDEX ${toast}_index");
}

sub await_stalled_build {
	return wait_until($node, <<'SQL');
SELECT source = 'words'::regclass AND phase = 'building filter'
	AND done BETWEEN 1 AND total - 1 AND wait_event = 'relation'
FROM cache_progress JOIN pg_stat_activity USING (pid)
SQL
}

sub finish_build {
	$gate->run('ROLLBACK');
	return wait_until($node, 'SELECT count(*) = 0 FROM cache_progress');
}

stall_builds();
sql($node, q{SELECT cache_create('words', negative_ttl => '0')});
await_stalled_build();
is(counter($node, 'words', 'bloom_ready'), 'f', 'half a filter is not ready');
sql($node, add_words('during'));
sql($node, q{UPDATE words SET word = 'renamed ' || n WHERE n % 100 = 1});
$writer->run('BEGIN; ' . add_words('across'));
finds_all('words', 'during the first build');
finish_build();
$writer->run('COMMIT');
filters_well('words', 'after it');

# No new filter can make up for what these writes leave out.
stall_builds();
$writer->run('BEGIN; ' . add_words('own'));
finds_all('words', 'in the inserting transaction', $writer);
$writer->run('COMMIT');
filters_well('words', 'after an insert');
sql($node, q{UPDATE words SET word = 'moved ' || n WHERE n % 100 = 2});
filters_well('words', 'after a key update');
sql($node, "COPY words FROM STDIN;\ncopied\t0\n\\.\n");
sql($node, q{INSERT INTO words VALUES ('word 3', 0)
	ON CONFLICT (word) DO UPDATE SET word = 'upserted'});
filters_well('words', 'after COPY and an upsert');

sql($node, q{BEGIN; SELECT cache_invalidate('words');} . add_words('late') . '; COMMIT');
filters_well('words', 'after inserts that follow an invalidation');

# Deletion starts a build while the old filter is still in use.
$old_reader->run('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$writer->run('BEGIN; ' . add_words('in flight'));
sql($node, 'BEGIN; ' . add_words('prepared') . q{; PREPARE TRANSACTION 'p'});
sql($node, 'DELETE FROM words WHERE n > 1000 AND n <> 5000');
await_stalled_build();
sql($node, add_words('between'));
filters_well('words', 'during a rebuild');
finish_build();
filters_well('words', 'under a snapshot from before the deletion', $old_reader);
$old_reader->run('COMMIT');
$writer->run('COMMIT');
sql($node, q{COMMIT PREPARED 'p'});
filters_well('words', 'after inserts that spanned the rebuild');

sql($node, q{SELECT cache_create('seats', negative_ttl => '0')});
wait_until($node, rejects_absent_keys('seats'));
sql($node, <<'SQL');
INSERT INTO seats VALUES ('b', 1), ('b', 101);
INSERT INTO middle VALUES (102, 'c');
UPDATE seats SET seat = seat + 100.5 WHERE seat < 10;
SQL
filters_well('seats', 'partitions, with a composite key');
sql($node, 'ALTER TABLE seats ATTACH PARTITION back FOR VALUES FROM (200) TO (300)');
finds_all('seats', 'right after ATTACH PARTITION');
wait_until($node, rejects_absent_keys('seats'));
filters_well('seats', 'with the new partition');

sql($node, q{SELECT cache_create('events', negative_ttl => '0')});
wait_until($node, rejects_absent_keys('events'));
sql($node, 'SELECT cache_stats_reset()');
my $insert = 'INSERT INTO events SELECT FROM generate_series(1, 50);';
my $check = q{SELECT 1 / (count(*) = count(cache_get('events', id)))::int
	FROM (SELECT id FROM events ORDER BY id DESC LIMIT 200) latest;};
is( pgbench(
		$node,
		[ '--client=6', '--transactions=400' ],
		[ 2, "$insert $check" ],
		[ 2, "BEGIN; $insert\n\\sleep 2 ms\nCOMMIT; $check" ],
		[ 1, "BEGIN ISOLATION LEVEL REPEATABLE READ; $check $check COMMIT;" ],
		[ 1, q{SELECT 1 / (cache_get('events', -1) IS NULL)::int;} ]),
	'',
	'no reader misses a row while a table keeps outgrowing its filter');
is(counter($node, 'events', 'bloom_rejects > 0 AND hits > 0'),
	't', 'and the filter and the cache were in use');
wait_until($node, rejects_absent_keys('events'));
filters_well('events', 'after the growth');

sql($node, 'BEGIN; ' . add_words('restarted') . q{; PREPARE TRANSACTION 'p'});
$_->quit for $gate, $writer, $reader, $old_reader;
$node->append_conf('postgresql.conf',
	"cachethru.max_entries = 0\ncachethru.memory = 128MB");
$node->restart;
$reader = session($node);
finds_all('words', 'after a restart');
sql($node, q{COMMIT PREPARED 'p'});
wait_until($node, rejects_absent_keys($_)) for qw(seats words);
filters_well('words', 'after a transaction that was prepared before it');

# The filter has room for these rows, but their transaction cannot list them.
sql($node, <<'SQL');
TRUNCATE events RESTART IDENTITY;
INSERT INTO events SELECT FROM generate_series(1, 100000);
ANALYZE events;
SQL
wait_until($node, rejects_absent_keys('events'));
my $hits = q{SELECT count(*) FROM generate_series(1, 100) id, cache_explain('events', id)
	WHERE outcome = 'hit'};
my $filter_bytes = 'SELECT filter_used_bytes FROM cache_memory';
my $before = sql($node, $filter_bytes);
is(sql($node, "$hits; $hits"), "0\n100", 'entries are cached');
sql($node, 'INSERT INTO events SELECT FROM generate_series(1, 90000)');
is(sql($node, $hits), 0, 'until a transaction overflows to the whole cache');
filters_well('events', 'after that transaction');
is(sql($node, $filter_bytes), $before, 'by the same filter');

$reader->quit;
done_testing();
