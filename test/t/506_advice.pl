# The rows of cache_advice that come from too small a server go with their fix.

use strict;
use warnings;

use Cachethru qw(start_node sql counter wait_until);
use Test::More;

my $node = start_node('advice', 'cachethru.memory = 1MB',
	'cachethru.max_entries = 100', 'cachethru.max_entry_size = 1kB');

sql($node, <<'SQL');
CREATE TABLE many AS SELECT generate_series(1, 200) AS id;
CREATE TABLE large AS SELECT 1 AS id, repeat('x', 1500) AS body;
CREATE TABLE long AS SELECT generate_series(1, 100000) AS id;
ALTER TABLE many ADD PRIMARY KEY (id);
ALTER TABLE large ADD PRIMARY KEY (id);
ALTER TABLE long ADD PRIMARY KEY (id);
SELECT cache_create('many', bloom => false), cache_create('large', bloom => false),
	cache_create('long');
SQL

sub advice {
	my ($source, $problem) = @_;
	return sql($node, "SELECT advice FROM cache_advice
		WHERE source = '$source'::regclass AND problem = '$problem'");
}

sub read_twice {
	return sql($node, <<'SQL' x 2);
SELECT count(cache_get('many', id)) FROM many;
SELECT cache_get('large', 1), cache_get('long', 0);
SQL
}

read_twice();
wait_until($node, q{SELECT reason IS NOT NULL FROM cache_definitions
	WHERE source = 'long'::regclass});
like(advice('many', 'too little memory'), qr/evicted.*cachethru\.memory/, 'too little memory');
like(advice('large', 'oversized'), qr/^2 .*cachethru\.max_entry_size/, 'oversized');
like(advice('long', 'no filter'), qr/^Absent keys .*cachethru\.memory/, 'no filter');

$node->append_conf('postgresql.conf', join "\n", 'cachethru.memory = 16MB',
	'cachethru.max_entries = 0', 'cachethru.max_entry_size = 1MB');
$node->restart;
read_twice();
wait_until($node, q{SELECT bloom_ready FROM cache_stats WHERE source = 'long'::regclass});
is(sql($node, 'TABLE cache_advice'), '', 'the fixes leave no advice');
is(counter($node, 'many',  'hits'), 200, 'the keys now fit');
is(counter($node, 'large', 'hits'), 1,   'and so does the large row');

done_testing();
