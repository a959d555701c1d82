# hot_ttl: a hot entry is served past its ttl while one worker reloads it.

use strict;
use warnings;

use Cachethru qw(sql counter wait_until);
use Cachethru::Source;
use Test::More;
use Time::HiRes qw(time);

my $source = Cachethru::Source->new('hot_keys');
my $node = $source->node;
my $ttl = q{consistency => 'ttl', jitter => 0, ttl => '1s'};

$source->define("$ttl, hot_ttl => '1h'");
$source->heat(1);
$source->look(2);
$source->stall(1);
sql($node, q{UPDATE data SET value = 'new'; SELECT cache_stats_reset()});
$source->age('1s');

my $loads = $source->loads;
is($source->crowd('source', 1, '--transactions=5'),
	'', 'a crowd is answered while the reload is stalled');
$source->stalled;
is($source->loads - $loads, 1, 'one load reaches the source');
is(counter($node, 'source', 'stale_hits, misses, waits'),
	'160|0|0', 'and no reader waits for it');
is( sql($node, q{SELECT outcome, value->>'value', reason FROM cache_explain('source', 1)}),
	'stale|old|the entry is hot, and is being reloaded',
	'the answer is reported as stale');
is($source->look(2), 'miss|new', 'a cold key just expires');
$source->resume;
$source->read_until(1, q{value->>'value' = 'new'});

# The traffic moves from key 1, which is reloaded once more, to key 2.
$source->heat($_) for 1, 2;
$source->age('1s');
sql($node, 'SELECT cache_stats_reset()');
is($source->look(1), 'stale|new', 'a reloaded key can be hot again');
wait_until($node, 'SELECT loads = 1 FROM cache_stats');
$source->age('1s');
is($source->look(1), 'miss|new', 'but not once its readers have gone');
is($source->look(2), 'stale|new', 'and a cold key can become hot');

$source->define("$ttl, hot_ttl => '1.2s'");
$source->heat(1);
$source->age('1.2s');
is($source->look(1), 'miss|old', 'nothing is served past hot_ttl');

$source->define("$ttl, hot_ttl => '1h'");
$source->gate->run('BEGIN; SELECT pg_sleep(1); ' . $source->query(1) . '; COMMIT');
is($source->look(1), 'stale|old', 'a load that outlasts its ttl is hot at once');
$source->resume;

sql($node, <<'SQL');
CREATE VIEW slow AS SELECT 1 AS id, pg_sleep(1)::text AS nap;
SELECT cache_create('slow', key => 'id', consistency => 'ttl', ttl => '3s',
	hot_ttl => '1h', jitter => 0, vary_by => '');
SQL
$source->heat(1, 'slow');
sql($node, 'SELECT cache_stats_reset()');
my $started = time;
is($source->crowd('slow', 1, '--time=11'), '', 'a crowd reads a slow key');
$loads = counter($node, 'slow', 'loads');
cmp_ok($loads, '>=', 2, 'across several expiries');
cmp_ok($loads, '<=', (time - $started) / 3 + 1, 'with one load for each');
is(counter($node, 'slow', 'misses, waits, hits > 0, stale_hits > 0'),
	'0|0|t|t', 'and no reader waits');

done_testing();
