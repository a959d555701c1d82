# Floods of absent keys stay off the table, and no flood evicts the hot set.

use strict;
use warnings;

use Cachethru qw(start_node sql counter wait_until);
use Test::More;

my $node = start_node('floods', 'cachethru.max_entries = 2000');

# The keys are even, so that the absent ones lie among them.
sql($node, <<'SQL');
CREATE TABLE users (id int PRIMARY KEY);
INSERT INTO users SELECT generate_series(2, 100000, 2);
ANALYZE users;
SQL

# Looks up every other key of a range, and returns how many rows it found.
sub scan {
	my ($from, $count) = @_;
	return sql($node, <<"SQL");
SELECT count(cache_get('users', $from + 2 * n)) FROM generate_series(0, $count - 1) n
SQL
}

sub read_hot_set { return scan(2, 1000) }

sub hot_set_stayed {
	my ($title, $least) = @_;

	sql($node, 'SELECT cache_stats_reset()');
	read_hot_set();
	return cmp_ok(counter($node, 'users', 'hits'), '>=', $least, $title);
}

# Returns how many queries reached the table.
sub flood {
	read_hot_set() for 1 .. 3;
	sql($node, 'SELECT cache_stats_reset()');
	is(scan(1, 1_000_000), 0, 'a million absent keys find nothing');
	return counter($node, 'users', 'loads');
}

# A filter is at its worst just before the table outgrows it.
sql($node, q{SELECT cache_create('users')});
wait_until($node, 'SELECT bloom_ready FROM cache_stats');
sql($node, 'INSERT INTO users SELECT generate_series(100002, 198000, 2)');
cmp_ok(flood(), '<=', 15_000, 'at most 1.5% of them reach the table');
is(counter($node, 'users', 'bloom_rejects + loads'),
	1_000_000, 'the filter rejects the others');
hot_set_stayed('the hot set stays', 1000);

sql($node, q{SELECT cache_create('users', bloom => false)});
is(flood(), 1_000_000, 'with no filter, all of them reach the table');
hot_set_stayed('and the hot set still stays', 1000);

for my $others (0, 500) {
	sql($node, q{SELECT cache_create('users')});
	for my $round (1 .. 5) {
		read_hot_set();
		scan(10_000 * $round, $others);
	}
	is(scan(100_000, 20_000), 20_000, 'a scan of ten times the capacity');
	cmp_ok(counter($node, 'users', 'evictions'), '>=', 19_000, 'evicts');
	hot_set_stayed("but not a hot set read among $others other keys", 990);
}

done_testing();
