# Caches on views survive a dump and restore, with the same triggers.

use strict;
use warnings;

use Cachethru qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;

my $node   = start_node('dump');
my $folder = PostgreSQL::Test::Utils::tempdir();

# A query that relies on a primary key can be created only after it, and so a
# dump has "late" as a dummy at first, and puts off "late_stored" altogether.
sql($node, <<'SQL');
CREATE TABLE users (id int PRIMARY KEY, gone int, name text);
ALTER TABLE users DROP gone;
CREATE TABLE orders (user_id int, total int) PARTITION BY HASH (total);
CREATE TABLE orders_0 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE orders_1 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE rates AS SELECT 1 AS rate;
INSERT INTO users VALUES (1, 'Ada'), (2, 'Bob');
INSERT INTO orders VALUES (1, 10), (2, 20);

CREATE FUNCTION rate() RETURNS int STABLE LANGUAGE sql AS 'SELECT rate FROM public.rates';
CREATE VIEW early AS SELECT sum(total) * rate() AS sum, user_id AS id FROM orders GROUP BY 2;
CREATE VIEW late AS
	SELECT id, name, sum(total) FROM users JOIN orders ON user_id = id GROUP BY id;
CREATE VIEW over_late AS SELECT id, sum * rate() AS sum FROM late;
CREATE MATERIALIZED VIEW late_stored AS SELECT id, name FROM users GROUP BY id;
CREATE VIEW over_stored AS SELECT id, name, total FROM late_stored JOIN orders ON user_id = id;
CREATE VIEW timed AS SELECT id, name FROM users WHERE now() IS NOT NULL;

SELECT cache_create(name::regclass, key => 'id')
FROM unnest('{users, early, late, over_late, late_stored, over_stored}'::text[]) name;
SELECT cache_create('timed', key => 'id', consistency => 'ttl', ttl => '1h', vary_by => 'app.x');
SQL

my $STATE = <<'SQL';
SELECT source::text, key, consistency, ttl, vary_by, state FROM cache_definitions ORDER BY 1;
SELECT source::text, depends_on::text, scope FROM cache_dependencies ORDER BY 1, 2;
SELECT tgrelid::regclass::text, tgenabled, count(*) FROM pg_trigger GROUP BY 1, 2 ORDER BY 1, 2;
SQL

sub looks {
	my ($database) = @_;
	return sql($node, <<'SQL', $database);
SELECT name, string_agg(outcome || ' ' || (value ->> 'sum'), ', ' ORDER BY id)
FROM unnest('{early, late, over_late}'::text[]) name, generate_series(1, 2) id,
	cache_explain(name, id)
GROUP BY 1 ORDER BY 1
SQL
}

sub dump_to {
	my ($file, @options) = @_;
	system_or_bail('pg_dump', '--no-sync', "--file=$folder/$file", @options,
		$node->connstr('postgres'));
	return "$folder/$file";
}

my $state   = sql($node, $STATE);
my $script  = dump_to('script.sql');
my $archive = dump_to('archive', '--format=custom');
my @psql    = qw(psql -Xq --set=ON_ERROR_STOP=1);

like(
	slurp_file($script),
	qr/CREATE OR REPLACE VIEW public\.late /,
	'the dump creates a view late'
);

# Each way to restore is a series of commands.
my %ways = (
	script      => [ [ @psql,        "--file=$script" ] ],
	transaction => [ [ 'pg_restore', '--single-transaction', $archive ] ],
	parallel    => [ [ 'pg_restore', '--jobs=2',             $archive ] ],
	twice       => [
		[ 'pg_restore', $archive ],
		[ 'pg_restore', '--clean', '--if-exists', $archive ]
	],
	data_later => [
		[ @psql, '--file=' . dump_to('schema.sql', '--schema-only') ],
		[ 'pg_restore', '--data-only', '--disable-triggers', $archive ]
	]
);

for my $way (sort keys %ways) {
	sql($node, "CREATE DATABASE $way");
	for my $command (@{ $ways{$way} }) {
		my ($program, @arguments) = @$command;
		command_checks_all(
			[ $program, '--dbname=' . $node->connstr($way), @arguments ],
			0, [], [qr/\A\z/], "$way: $program");
	}
	is(sql($node, $STATE, $way),
		$state, "$way: the same definitions, scopes and triggers");

	looks($way);
	sql($node, 'INSERT INTO orders VALUES (2, 1)', $way);
	is(
		looks($way),
		join("\n", map { "$_|hit 10, miss 21" } qw(early late over_late)),
		"$way: a write drops its key"
	);
	sql($node, 'UPDATE rates SET rate = 2', $way);
	is(
		looks($way),
		"early|miss 20, miss 42\nlate|hit 10, hit 21\nover_late|miss 20, miss 42",
		"$way: a function's table is watched"
	);

	is(sql($node, <<'SQL', $way), 0, "$way: the triggers go with the caches");
SELECT FROM cache_definitions, cache_drop(source);
SELECT count(*) FROM pg_trigger;
SQL
}

done_testing();
