# A cache has its record and its jobs, whatever way a transaction took to it.

use strict;
use warnings;

use Cachethru qw(start_node sql counter lookup wait_until);
use Test::More;

my $node = start_node('kept_jobs', 'max_prepared_transactions = 2');

sql($node, <<'SQL');
CREATE TABLE items AS SELECT 0 AS id;
CREATE VIEW total AS SELECT max(id) FROM items;
SQL

my $CREATE = q{SELECT cache_create('items', key => 'id');
	SELECT cache_create('total', key => '', consistency => 'ttl', ttl => '1h',
		refresh_every => '50ms')};
my $DROP = q{SELECT cache_drop('items', true), cache_drop('total', true)};
my $PREPARE = q{PREPARE TRANSACTION 'it'};
my $newest = 0;

# No lookup comes before the wait, since one would start the jobs itself.
sub has_jobs {
	my ($title) = @_;

	sql($node, 'INSERT INTO items VALUES (' . ++$newest . '); SELECT cache_stats_reset()');
	wait_until($node, 'SELECT bool_or(bloom_ready) AND sum(loads) >= 2 FROM cache_stats');
	return is(lookup($node, q{'total'}), qq{hit|{"max":$newest}}, $title);
}

sql($node, $CREATE);
has_jobs('after cache_create');

for my $steps (
	'drop create COMMIT',
	'drop create drop create COMMIT',
	'drop create ROLLBACK',
	'SAVEPOINT drop create UNDO COMMIT',
	'drop create SAVEPOINT drop UNDO COMMIT',
	'drop SAVEPOINT create UNDO create COMMIT',
	'drop create PREPARE COMMIT_PREPARED',
	'drop create PREPARE ROLLBACK_PREPARED',
	'drop PREPARE ROLLBACK_PREPARED',
	'view PREPARE COMMIT_PREPARED',
	'extension create COMMIT')
{
	my %statements = (
		drop => $DROP,
		create => $CREATE,
		view => 'DROP VIEW total; CREATE VIEW total AS SELECT max(id) FROM items',
		extension => 'DROP EXTENSION cachethru; CREATE EXTENSION cachethru',
		SAVEPOINT => 'SAVEPOINT here',
		UNDO => 'ROLLBACK TO here',
		PREPARE => $PREPARE,
		COMMIT_PREPARED => q{COMMIT PREPARED 'it'},
		ROLLBACK_PREPARED => q{ROLLBACK PREPARED 'it'});

	sql($node, join ';', 'BEGIN', map { $statements{$_} // $_ } split / /, $steps);
	has_jobs($steps);
}

sql($node, "$DROP; BEGIN; $CREATE; $PREPARE");
$node->restart;
sql($node, q{COMMIT PREPARED 'it'});
has_jobs('prepared before a restart, and committed after it');

my $HELD = 'SELECT entries + filter_used_bytes FROM cache_memory';
sql($node, "BEGIN; $DROP; $PREPARE");
cmp_ok(sql($node, $HELD), '>', 0, 'a prepared drop frees nothing');
sql($node, q{COMMIT PREPARED 'it'});
is(sql($node, $HELD), 0, 'until it commits');

sql($node, q{SELECT cache_create('items', key => 'id'); SELECT cache_get('items', 1)});
sql($node, "BEGIN; $DROP; $CREATE; ROLLBACK");
is(counter($node, 'items', 'misses, entries'), '1|1', 'a rollback keeps counters and entries');

done_testing();
