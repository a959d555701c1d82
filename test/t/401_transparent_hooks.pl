# Transparent reads over each protocol, beside other libraries that use hooks.

use strict;
use warnings;

use Cachethru qw(start_node sql counter pgbench);
use PostgreSQL::Test::Utils;
use Test::More;

my $OTHERS = 'pg_stat_statements, auto_explain';

my $node = start_node(
	'hooks',
	'pg_stat_statements.track_planning = on',
	'auto_explain.log_min_duration = 0',
	'auto_explain.log_analyze = on');

sql($node, <<'SQL');
CREATE EXTENSION pg_stat_statements;
CREATE TABLE orders AS SELECT 1 AS user_id, 0 AS total;
CREATE VIEW spend AS SELECT user_id, sum(total) AS total FROM orders GROUP BY user_id;
SELECT cache_create('spend', key => 'user_id', transparent => true);
SQL

# One write, and then a miss and two hits, which must have the table's total.
my $SCRIPT = <<'SQL';
\set id 1
\set ids 1
UPDATE orders SET total = total + 1 RETURNING total AS plain \gset
SELECT total AS first FROM spend WHERE user_id = :id \gset
SELECT total AS second FROM spend WHERE user_id = :id \gset
SELECT max(total) AS listed FROM spend WHERE user_id IN (:id, :ids, NULL) \gset
SELECT 1 / (:plain::int = ALL (ARRAY[:first::int, :second::int, :listed::int]))::int;
SQL

for my $libraries ("cachethru, $OTHERS", "$OTHERS, cachethru") {
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '$libraries'");
	$node->restart;
	my $offset = -s $node->logfile;

	# Ten rounds take a prepared statement from custom plans to a generic one.
	for my $protocol (qw(simple extended prepared)) {
		my $title = "$libraries, $protocol";

		sql($node, 'SELECT cache_stats_reset(), pg_stat_statements_reset()');
		is( pgbench(
				$node,
				[ "--protocol=$protocol", '--transactions=10' ],
				[ 1,                      $SCRIPT ]),
			'',
			"$title: each read sees the last write");
		is(counter($node, 'spend', 'hits, misses, bypasses'),
			'20|10|0', "$title: repeated reads hit");
		is( sql($node, <<'SQL'), '20|20|t',
SELECT sum(calls), sum(rows), sum(plans) > 0 FROM pg_stat_statements
WHERE query ~ '^SELECT total AS (first|second) FROM spend'
SQL
			"$title: pg_stat_statements counts the statement");
	}
	like(
		slurp_file($node->logfile, $offset),
		qr/Custom Scan \(cachethru\).*\s+Cache: spend\s+Hits: 1\s+Misses: 0/,
		"$libraries: auto_explain shows a hit");
}

# pgaudit takes each check of privileges for the start of a statement.
SKIP: {
	skip 'pgaudit is not installed', 4
	  unless -e $node->config_data('--pkglibdir') . '/pgaudit.so';

	sql($node, <<'SQL');
CREATE TABLE names (id int PRIMARY KEY, name text);
INSERT INTO names VALUES (1, 'Ada');
CREATE TABLE copies AS SELECT 1 AS id, '' AS name;
SELECT cache_create('names');
SELECT cache_get('names', 1);
SQL
	$node->append_conf('postgresql.conf',
		    "shared_preload_libraries = 'pgaudit, cachethru'\n"
		  . "pgaudit.log = 'read, write'\npgaudit.log_relation = on\npgaudit.log_rows = on");
	$node->restart;
	sql($node, q{SELECT cache_get('names', 1), cache_get('spend', 1)});
	my $offset = -s $node->logfile;

	sql($node, q{UPDATE copies SET name = cache_get('names', id) ->> 'name'});
	like(
		slurp_file($node->logfile, $offset),
		qr/AUDIT: .*WRITE,UPDATE,TABLE,public[.]copies/,
		'pgaudit logs a write that makes a lookup');
	is(sql($node, q{SELECT id FROM copies WHERE name = cache_get('names', 1) ->> 'name'}),
		1, 'a lookup while planning');
	is(sql($node, 'SELECT user_id FROM spend WHERE user_id = 1'), 1, 'a transparent read');
	is(sql($node, 'SELECT count(*) FROM cache_stats WHERE hits > 0'), 2, 'both caches hit');
}

done_testing();
