# ttl, negative_ttl and jitter on an exact cache.

use strict;
use warnings;

use Cachethru qw(start_node sql lookup wait_until);
use Test::More;

my $node = start_node('lifetimes');

sql($node, <<'SQL');
CREATE TABLE users (id int PRIMARY KEY);
INSERT INTO users SELECT generate_series(1, 1000);
SQL

sub define {
	my ($options) = @_;
	return sql($node, "SELECT cache_create('users', bloom => false, $options)");
}

# The shortest and the longest lifetime, in seconds, among 1000 new entries.
sub lifetimes {
	my ($first) = @_;
	return split /\|/, sql($node, <<"SQL");
SELECT min(seconds), max(seconds)
FROM generate_series($first, $first + 999) id, cache_explain('users', id),
	extract(epoch FROM age + expires_in) seconds
SQL
}

sub spread_between {
	my ($first, $low, $high, $title) = @_;
	my ($shortest, $longest) = lifetimes($first);
	my $margin = ($high - $low) / 10;

	return ok(
		$shortest >= $low
		  && $shortest <= $low + $margin
		  && $longest >= $high - $margin
		  && $longest <= $high,
		"$title: $shortest to $longest");
}

define(q{ttl => '1000s', jitter => 0});
spread_between(1, 1000, 1000, 'no jitter');
spread_between(-1000, 60, 60, 'the default negative_ttl');
define(q{ttl => '1000s'});
spread_between(1, 899.99, 1000, 'the default jitter');
define(q{ttl => '1000s', negative_ttl => '100s', jitter => 0.5});
spread_between(1, 500, 1000, 'more jitter');
spread_between(-1000, 50, 100, 'jitter on negative entries');

# Waits for a hit, and then for a miss that comes no sooner than it should.
sub expires {
	my ($key, $title) = @_;
	my $twice = "unnest(ARRAY[$key, $key]) id, cache_explain('users', id)";
	my $start = sql($node, 'SELECT now()');

	wait_until($node, "SELECT bool_or(outcome LIKE '%hit') FROM $twice");
	wait_until($node, "SELECT bool_or(outcome = 'miss') FROM $twice");
	return is(sql($node, "SELECT now() - '$start' >= '0.49s'"), 't', $title);
}

define(q{ttl => '0.5s', jitter => 0});
expires(1, 'an entry expires, though it is read all the while');

define(q{negative_ttl => '0.5s', jitter => 0});
lookup($node, q{'users', 1});
expires(0, 'a negative entry expires');
is(lookup($node, q{'users', 1}), 'hit|{"id":1}', 'a row with no ttl does not');

done_testing();
