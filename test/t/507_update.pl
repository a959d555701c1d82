# Privileges and users' views across CREATE EXTENSION, an update and a restore.

use strict;
use warnings;

use Cachethru qw(start_node sql lookup counter);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('update');
my $UPDATE = 'ALTER EXTENSION cachethru UPDATE';
my $OLD = q{CREATE EXTENSION cachethru VERSION '1.0'};
my $CLOSED = join '', map {"ALTER DEFAULT PRIVILEGES REVOKE ALL ON $_ FROM PUBLIC;"}
  qw(FUNCTIONS TABLES TYPES SCHEMAS);
my $OPEN = join '', map {"ALTER DEFAULT PRIVILEGES GRANT ALL ON $_ TO web, PUBLIC;"}
  qw(FUNCTIONS TABLES TYPES SCHEMAS);

sql($node, 'CREATE ROLE app; CREATE ROLE web; CREATE ROLE watcher IN ROLE pg_monitor');

sub create_database {
	my ($name, $statements) = @_;

	sql($node, "CREATE DATABASE $name");
	return sql($node, "GRANT CREATE ON SCHEMA public TO app; $statements", $name);
}

# The extension's functions and views that a role may not use.
sub denied {
	my ($role, $database) = @_;
	return sql($node, <<"SQL", $database);
SELECT string_agg(identity, ' ' ORDER BY identity)
FROM pg_depend, pg_identify_object(classid, objid, 0)
WHERE deptype = 'e'
	AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'cachethru')
	AND NOT CASE type
		WHEN 'function' THEN has_function_privilege('$role', objid, 'EXECUTE')
		WHEN 'view' THEN has_table_privilege('$role', objid, 'SELECT')
		WHEN 'type' THEN has_type_privilege('$role', objid, 'USAGE')
		WHEN 'schema' THEN has_schema_privilege('$role', objid, 'USAGE')
	END
SQL
}

sub restore {
	my ($from, $to) = @_;
	my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';

	system_or_bail('pg_dump', "--file=$dump", $node->connstr($from));
	return create_database($to, "\\i $dump");
}

my $MEMORY = 'cachethru.memory() public.cache_memory';
my %installs = (
	closed => "$CLOSED CREATE EXTENSION cachethru",
	closed_update => "$CLOSED $OLD; $UPDATE",
	opened => "$OPEN CREATE EXTENSION cachethru",
	opened_update => "$OPEN $OLD; $UPDATE");

for my $name (sort keys %installs) {
	create_database($name, $installs{$name});
	is(sql($node, <<'SQL', $name), "miss\nhit\nmiss\n1\n0", "$name: a role has its cache");
SET ROLE app;
CREATE TABLE users AS SELECT 1 AS id, 'Ada' AS name;
DO $$ BEGIN PERFORM cache_create('users', key => 'id', bloom => false); END $$;
SELECT outcome FROM cache_explain('users', 1);
SELECT outcome FROM cache_explain('users', 1);
UPDATE users SET name = 'Bea';
SELECT outcome FROM cache_explain('users', 1);
SELECT count(time_saved) FROM cache_stats;
SELECT count(*) FROM cache_advice WHERE problem <> 'no index';
SQL
	restore($name, "${name}_copy");
	for my $database ($name, "${name}_copy") {
		is(denied('web', $database), $MEMORY, "$database: all is public but the memory");
		is(denied('watcher', $database), '', "$database: which is for pg_monitor");
	}
}

# Migration tools put the REVOKE in the same transaction as CREATE EXTENSION.
create_database('by_hand', <<"SQL");
BEGIN;
$OLD;
REVOKE EXECUTE ON FUNCTION cache_verify FROM PUBLIC;
COMMIT;
REVOKE EXECUTE ON FUNCTION cache_drop FROM PUBLIC;
REVOKE SELECT ON cache_stats FROM PUBLIC;
GRANT SELECT ON cache_stats, cache_memory TO app;
GRANT EXECUTE ON FUNCTION cache_drop, cachethru.memory TO app;
CREATE TABLE users AS SELECT 1 AS id;
SELECT cache_create('users', key => 'id', bloom => false);
CREATE VIEW dashboard AS SELECT s.*, problem FROM cache_stats s LEFT JOIN cache_advice USING (source);
SQL
my @before = map { denied($_, 'by_hand') } qw(app web);

like($before[1], qr/cache_drop.*cache_stats.*cache_verify/, 'some privileges are revoked by hand');
lookup($node, q{'users', 1}, 'by_hand') for 1, 2;
is(counter($node, 'users', 'hits, misses, entries', 'by_hand'),
	'1|1|1', 'the library serves the views of 1.0');
sql($node, $UPDATE, 'by_hand');
is(sql($node, 'SELECT hits, time_saved IS NOT NULL FROM dashboard', 'by_hand'),
	'1|t', "a user's view survives the update");
restore('by_hand', 'by_hand_copy');
for my $database (qw(by_hand by_hand_copy)) {
	is_deeply([ map { denied($_, $database) } qw(app web) ],
		\@before, "$database: so do grants and revokes");
}

for my $schema (qw(cachethru "Other")) {
	my $name = 'in_' . lc $schema =~ s/"//gr;

	create_database($name, "CREATE SCHEMA $schema; $CLOSED CREATE EXTENSION cachethru SCHEMA $schema");
	like(denied('web', $name), qr/^\S*memory\S* \S*memory\S*$/, "in schema $schema too");
}

done_testing();
