# TTL caches on the tables of a second server, through postgres_fdw.

use strict;
use warnings;

use Cachethru qw(start_node sql sqlstate counter lookup session wait_until);
use Test::More;

my $remote = start_node('remote');
my $node   = start_node('local');
my ($host, $port) = ($remote->host, $remote->port);

sql($remote, <<'SQL');
CREATE TABLE prices (id int, price int);
INSERT INTO prices SELECT i, i * 10 FROM generate_series(1, 5) i;
CREATE ROLE ann LOGIN;
CREATE ROLE ben LOGIN;
CREATE VIEW accounts AS SELECT 1 AS id, current_user::text AS name;
GRANT SELECT ON accounts TO PUBLIC;
SQL
sql($node, <<"SQL");
CREATE EXTENSION postgres_fdw;
CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw
	OPTIONS (host '$host', port '$port', dbname 'postgres');
CREATE ROLE ann;
CREATE ROLE ben;
CREATE USER MAPPING FOR CURRENT_USER SERVER remote;
CREATE USER MAPPING FOR ann SERVER remote OPTIONS (user 'ann', password_required 'false');
CREATE USER MAPPING FOR ben SERVER remote OPTIONS (user 'ben', password_required 'false');
IMPORT FOREIGN SCHEMA public LIMIT TO (prices, accounts) FROM SERVER remote INTO public;
CREATE VIEW offers AS
	SELECT id, price - current_setting('app.discount')::int AS price FROM prices;
GRANT SELECT ON accounts TO PUBLIC;
SQL

sub cache {
	my ($source, $ttl) = @_;
	return sql($node, <<"SQL");
SELECT cache_create('$source', key => 'id', consistency => 'ttl',
	ttl => '$ttl', negative_ttl => '$ttl')
SQL
}

sub explain_query {
	my ($source, $id) = @_;
	return
	  "SELECT outcome, value ->> 'price' FROM cache_explain('$source', $id)";
}

sub price { my ($id) = @_; return sql($node, explain_query('prices', $id)) }

sub set_price {
	my ($price) = @_;
	return sql($remote, "UPDATE prices SET price = $price WHERE id = 1");
}

is(sqlstate($node, "SELECT cache_create('$_', key => 'id')"),
	'0A000', "exact mode refuses $_")
  for qw(prices offers);
cache($_, '1h') for qw(prices offers accounts);

is(price(1), 'miss|10', 'the first lookup loads');
set_price(11);
is(price(1), 'hit|10', 'the second does not ask the remote server');
is(
	sql($node, q{SELECT * FROM cache_verify('prices')}),
	'1|{"id":1,"price":10}|{"id":1,"price":11}',
	'cache_verify shows the difference'
);
sql($node, q{SELECT cache_invalidate('prices', 1)});
is(price(1), 'miss|11', 'cache_invalidate drops the entry');

sql($node, 'SELECT cache_stats_reset()');
is(
	sql(
		$node,
		q{SELECT price FROM cache_get_many(NULL::prices, ARRAY[3, 9, 1, 2])}
	),
	"30\n11\n20",
	'a batch'
);
is(counter($node, 'prices', 'hits, misses, loads'), '1|3|1', 'is one load');

is_deeply(
	[
		map {
			sql($node, "SET app.discount = $_;" . explain_query('offers', 2))
		} 1,
		2,
		1
	],
	[qw(miss|19 miss|18 hit|19)],
	'a view over it keeps entries per setting'
);

is_deeply(
	[
		map {
			sql($node,
				"SET ROLE $_; SELECT outcome, value ->> 'name' FROM cache_explain('accounts', 1)"
			)
		} qw(ann ben ann ben)
	],
	[qw(miss|ann miss|ben hit|ann hit|ben)],
	'each user mapping has its own entries'
);

# Such a write takes no transaction id here.
is(
	sql(
		$node,
		'BEGIN; UPDATE prices SET price = 0;'
		  . explain_query('prices', 1)
		  . '; ROLLBACK'
	),
	'bypass|0',
	'a transaction reads its own remote write'
);
is(price(1), 'hit|11', 'and nobody else does');

# postgres_fdw keeps one remote snapshot for a whole local transaction.
my $old = session($node);
$old->run('BEGIN; SELECT count(*) FROM prices');
set_price(12);
sql($node, q{SELECT cache_invalidate('prices', 1)});
like($old->run(explain_query('prices', 1)),
	qr/^(miss|bypass)\|11$/, 'an older transaction loads the old row');
$old->quit;
is(price(1), 'miss|12', 'which is not stored after an invalidation');

$remote->stop;
is(price(1), 'hit|12',        'hits need no remote server');
is(price(9), 'negative_hit|', 'nor do absent keys');
is(sqlstate($node, q{SELECT cache_get('prices', 4)}), '08001', 'a miss fails');
$remote->start;
is(price(4), 'miss|40', 'and the failure was not stored as an absent key');

cache('prices', '1s');
price(1);
set_price(13);
my $changed = sql($node, 'SELECT now()');
wait_until($node, "SELECT now() > timestamptz '$changed' + '1s'");
is(price(1), 'miss|13', 'an entry is not served past its ttl');

done_testing();
