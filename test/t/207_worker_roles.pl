# A worker loads an entry as its reader would, and with no more privileges.

use strict;
use warnings;

use Cachethru qw(start_node sql sqlstate counter wait_until);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('worker_roles');

# Only workers have no application_name.
sql($node, <<'SQL');
CREATE ROLE owner;
CREATE ROLE ada;
CREATE ROLE bea;
CREATE TABLE secrets ();
GRANT CREATE ON SCHEMA public TO owner;
SET SESSION AUTHORIZATION owner;

CREATE FUNCTION report(id int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	RETURN concat_ws(' ', current_user, session_user, current_setting('app.tenant'),
		current_setting('DateStyle'));
END
$$;
CREATE FUNCTION attempt(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	IF current_setting('application_name') = '' THEN
		EXECUTE statement;
		RAISE LOG '% is allowed', statement;
	END IF;
	RETURN 'done';
EXCEPTION WHEN insufficient_privilege THEN
	RAISE LOG '% is denied', statement;
	RETURN 'done';
END
$$;
CREATE FUNCTION loader(id int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	RETURN CASE current_setting('application_name') WHEN '' THEN 'worker' END;
END
$$;

CREATE TABLE ids AS SELECT 1 AS id;
CREATE TABLE statements (id text);
INSERT INTO statements VALUES ('TABLE public.ids'), ('TABLE public.secrets'),
	('RESET ROLE'), ('RESET SESSION AUTHORIZATION'), ('SET ROLE ada'),
	('SET log_statement = none'), ('PREPARE later AS SELECT');
CREATE VIEW personal AS SELECT id, report(id) AS result, loader(id) FROM ids;
CREATE VIEW attempts AS SELECT id, attempt(id) AS result FROM statements;
CREATE VIEW shared AS
SELECT id, current_setting('app.tenant') AS result, clock_timestamp() AS at FROM ids;
GRANT SELECT ON personal, shared TO ada, bea;
SELECT cache_create(source, key => 'id', consistency => 'ttl', ttl => '1h',
	refresh_every => '200ms', vary_by => 'app.tenant')
FROM unnest('{personal, attempts, shared}'::regclass[]) source;
SQL

sub as {
	my ($role, $tenant, $style) = @_;
	return "SET SESSION AUTHORIZATION $role; SET app.tenant = '$tenant';
		SET DateStyle = " . ($style // 'ISO') . ';';
}

# Reads a key until a worker has loaded it, and returns the outcome and result.
sub refreshed {
	my ($who, $arguments, $condition) = @_;
	my $from = "FROM cache_explain($arguments)";

	$condition //= q{value->>'loader' = 'worker'};
	wait_until($node, "\\set QUIET on\n$who SELECT $condition $from");
	return sql($node, "$who SELECT outcome, value->>'result' $from");
}

for my $reader ([qw(ada north ISO)], [qw(ada south SQL)], [qw(bea north ISO)]) {
	my ($role, $tenant, $style) = @$reader;
	is( refreshed(as(@$reader), q{'personal', 1}),
		"hit|$role $role $tenant $style, MDY",
		"a worker takes the role and settings of @$reader");
}
is(counter($node, 'personal', 'misses'), 3, 'and no reader loads twice');

for my $tenant (qw(north south)) {
	sql($node, as('ada', $tenant) . q{SELECT cache_get('shared', 1)});
	my $now = sql($node, 'SELECT now()');
	is( refreshed(
			as('bea', $tenant), q{'shared', 1},
			"(value->>'at')::timestamptz > '$now'"),
		"hit|$tenant",
		"an entry that roles share keeps the setting $tenant");
}

# Most of these would have a side effect, so their results are not stored.
for my $statement (split /\n/, sql($node, 'TABLE statements')) {
	my $verdict = $statement =~ /ids/ ? 'allowed' : 'denied';
	my $logged = qr/LOG: +\Q$statement\E is (\w+)/;

	sql($node, as('owner', 'north') . "SELECT cache_get('attempts', '$statement')");
	$node->wait_for_log($logged);
	is((slurp_file($node->logfile) =~ $logged)[0],
		$verdict, "in a worker, $statement is $verdict");
}

# The owner's own entry shows that the periods go by.
sql($node, as('ada', 'north') . q{SELECT cache_get('personal', 1)});
sql($node, as('owner', 'north') . <<'SQL');
CREATE OR REPLACE FUNCTION report(id int) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
	RAISE LOG 'new code runs as %', current_user;
	RETURN 'new';
END
$$;
SQL
my $loads = counter($node, 'personal', 'loads');
refreshed(as('owner', 'north'), q{'personal', 1},
	"(SELECT loads > $loads + 3 FROM cache_stats WHERE source = 'personal'::regclass)");
ok($node->log_contains('new code runs as owner'), 'new code is refreshed');
ok(!$node->log_contains('new code runs as (ada|bea)'),
	'but never as a role that read only the old');

is(refreshed(as('ada', 'north'), q{'personal', 1}), 'hit|new', 'until it reads');
sql($node, 'REVOKE SELECT ON personal FROM ada');
is(sqlstate($node, as('ada', 'north') . q{SELECT cache_get('personal', 1)}),
	'42501', 'a refreshed entry does not outlive its privilege');

done_testing();
