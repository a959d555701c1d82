# cachethru.max_entries is an exact cap, and eviction keeps what is in use.

use strict;
use warnings;

use Cachethru qw(start_node sql counter);
use Test::More;

my $node = start_node('eviction', 'cachethru.max_entries = 100');

sql($node, <<'SQL');
CREATE TABLE squares AS SELECT n, n * n AS square FROM generate_series(1, 10000) n;
ALTER TABLE squares ADD PRIMARY KEY (n);
CREATE TABLE twin (LIKE squares INCLUDING ALL);
INSERT INTO twin TABLE squares;
SELECT cache_create('squares', bloom => false), cache_create('twin', bloom => false);
SQL

# Looks up a range of keys, and returns how many hit.  Dies on a wrong answer.
sub hits {
	my ($first, $last, $source) = @_;
	$source //= 'squares';
	my ($hits, $wrong) = split /\|/, sql($node, <<"SQL");
SELECT count(*) FILTER (WHERE outcome LIKE '%hit'),
	count(*) FILTER (WHERE value::text IS DISTINCT FROM to_json(t)::text)
FROM generate_series($first, $last) n LEFT JOIN $source t USING (n),
	cache_explain('$source', n)
SQL
	die "$wrong wrong answers\n" if $wrong;
	return $hits;
}

sub empty {
	return sql($node,
		q{SELECT cache_invalidate('squares'), cache_invalidate('twin')});
}

hits(1, 100);
is(hits(1, 100), 100, 'as many keys as the cap all fit');
is(counter($node, 'squares', 'entries, evictions'), '100|0', 'with no eviction');
hits(101, 1000);
is(counter($node, 'squares', 'entries, evictions'),
	'100|900', 'each further key evicts one');

hits(1, 50, 'twin') for 1 .. 5;
cmp_ok(counter($node, 'twin', 'entries'), '>', 0, 'another cache gets room');
is( sql(
		$node, 'SELECT sum(entries) FROM cache_stats;
		SELECT entries, max_entries FROM cache_memory'),
	"100\n100|100",
	'under the same cap');

# Between two reads of a hot key come more other keys than the cache holds, so
# plain LRU would never hit.
empty();
my $hot_hits;
for my $round (1 .. 8) {
	$hot_hits = hits(2001, 2020);
	hits(3000 + 150 * $round, 3149 + 150 * $round);
}
cmp_ok($hot_hits, '>=', 15, 'keys that are read often outlast a scan');

empty();
hits(1, 50);
hits(-5000, -1);
my $negative = sql($node, 'SELECT negative_entries FROM cache_memory');
ok($negative > 0 && $negative <= 25, 'absent keys get a bounded share')
  or diag "$negative negative entries";
is(hits(-1, -1), 1, 'which holds the latest');
is(hits(1, 50), 50, 'and they evict no rows');

empty();
is(sql($node, 'SELECT entries, negative_entries, used_bytes FROM cache_memory'),
	'0|0|0', 'emptying the caches frees everything');

done_testing();
