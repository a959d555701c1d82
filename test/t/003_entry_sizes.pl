# Memory moves to the sizes in use, and oversized values are still answered.

use strict;
use warnings;

use Cachethru qw(start_node sql counter wait_until);
use Test::More;

my $node = start_node(
	'sizes',
	'cachethru.memory = 4MB',
	'cachethru.max_entries = 50000',
	'cachethru.max_entry_size = 200kB');

# Ranges of keys: small, large, mixed, over the limit, and over the memory.
sql($node, <<'SQL');
CREATE TABLE blobs (id int PRIMARY KEY, body text);
INSERT INTO blobs SELECT id, repeat(md5(id::text), size / 32)
FROM (VALUES (1, 30000, 128), (40001, 40100, 100000), (60001, 60001, 300000),
		(70001, 70001, 5000000)) v (first, last, size),
	generate_series(first, last) id;
INSERT INTO blobs SELECT id, repeat(md5(id::text), id * 37 % 600)
FROM generate_series(50001, 52000) id;
SELECT cache_create('blobs', bloom => false);
SQL

# Reads a range of keys several times, and returns the hits of the last pass.
# Dies on a wrong answer.
sub hits {
	my ($first, $last, $passes) = @_;
	my $output = sql($node, <<"SQL" x $passes);
SELECT count(*) FILTER (WHERE outcome = 'hit'),
	count(*) FILTER (WHERE value::text IS DISTINCT FROM to_json(b)::text)
FROM blobs b, cache_explain('blobs', id) WHERE id BETWEEN $first AND $last;
SQL
	die "wrong answers: $output\n" if $output =~ /\|[1-9]/;
	return ($output =~ /(\d+)\|0\z/)[0];
}

sub is_full {
	my ($title) = @_;
	return is(
		sql($node,
			'SELECT used_bytes BETWEEN 0.85 * entry_bytes AND entry_bytes
			FROM cache_memory'),
		't', $title);
}

hits(1, 30000, 1);
is_full('small entries fill the memory');
cmp_ok(hits(40001, 40010, 6), '>=', 8, 'large entries then find room');
hits(40001, 40100, 3);
is_full('and can fill it too');
cmp_ok(hits(1, 2000, 6), '>=', 1600, 'small entries take it back');
hits(50001, 52000, 2);
is_full('mixed sizes waste little');
is( counter($node, 'blobs', 'bytes'),
	sql($node, 'SELECT used_bytes FROM cache_memory'),
	'every byte is accounted for');

sql($node, q{SELECT cache_invalidate('blobs'), cache_stats_reset()});
is(hits(60001, 60001, 2), 0, 'an oversized value is answered');
is(counter($node, 'blobs', 'misses, oversized, entries'),
	'2|2|0', 'and counted, not stored');

sql($node,
	q{ALTER SYSTEM SET cachethru.max_entry_size = '100MB'; SELECT pg_reload_conf()}
);
wait_until($node, q{SELECT current_setting('cachethru.max_entry_size') = '100MB'});
is(hits(60001, 60001, 2), 1, 'a higher limit lets it in');
is(hits(70001, 70001, 2), 0, 'a value larger than all the memory is answered');
is(hits(60001, 60001, 1), 1, 'and evicts nothing');

sql($node, q{UPDATE blobs SET body = repeat('x', 5000000) WHERE id = 60001});
is(hits(60001, 60001, 2), 0, 'a value that outgrows the limit is not stale');
sql($node, q{UPDATE blobs SET body = 'x' WHERE id = 60001});
is(hits(60001, 60001, 2), 1, 'and is stored again once it fits');

done_testing();
