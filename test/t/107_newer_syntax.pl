# Inputs that only later versions of PostgreSQL have: SQL/JSON, jsonpath's time
# methods and virtual columns.

use strict;
use warnings;

use Cachethru qw(start_node sql sqlstate);
use Test::More;

my $node = start_node('newer_syntax');
my $version = sql($node, 'SHOW server_version_num');

sql($node, <<'SQL');
CREATE ROLE reader;
CREATE TABLE docs AS SELECT 1 AS id, jsonb '"2024-01-01 12:00:00+00"' AS doc,
	jsonpath '$.time_tz' AS path;
SQL

# Caches a query as a view, and returns the SQLSTATE.
sub create {
	my ($view, $query) = @_;
	return sqlstate($node,
		"CREATE VIEW $view AS $query; SELECT cache_create('$view', key => 'id')");
}

# The outcomes of two lookups, each of which must agree with the plain query.
sub outcomes {
	my ($source, $setup) = @_;
	my $plain = sql($node, "$setup; SELECT to_json(s) FROM $source s WHERE id = 1");
	my $lookup = "SELECT outcome, value FROM cache_explain('$source', 1);";

	return sql($node, "$setup; $lookup $lookup") =~ s/\|\Q$plain\E$//mgr =~ tr/\n/ /r;
}

sub follows_zone {
	my ($source) = @_;
	return is(join(', ', map { outcomes($source, "SET TimeZone = '$_'") } qw(UTC Asia/Tokyo UTC)),
		'miss hit, miss hit, hit hit', "$source follows the time zone");
}

create('any_path', 'SELECT id, jsonb_path_query_first(doc, path) FROM docs');
follows_zone('any_path');

SKIP: {
	skip 'SQL/JSON constructors came with 16', 1 if $version < 160000;
	is(create('class_name', q{SELECT id, JSON_OBJECT('a': id::regclass) FROM docs}),
		'0A000', 'JSON_OBJECT prints its arguments');
}

SKIP: {
	skip 'these came with 17', 6 if $version < 170000;
	create('by_function', q{SELECT id, jsonb_path_query_first(doc, '$.time_tz()') FROM docs});
	follows_zone('by_function');
	create('by_operator',
		q{SELECT id, doc @@ '$.time_tz().string() starts with "12"' AS noon FROM docs});
	follows_zone('by_operator');

	# Each writer would compute this key in its own time zone.
	sql($node, <<'SQL');
CREATE VIEW keyed AS SELECT jsonb_path_query_first(doc, '$.time_tz()') AS id FROM docs;
SELECT cache_create('keyed', key => 'id');
SQL
	is(sql($node, q{SELECT scope FROM cache_dependencies WHERE source = 'keyed'::regclass}),
		'all', 'such a path is no key expression');

	my $table = q{SELECT id, n FROM docs,
		JSON_TABLE(doc, '$' COLUMNS (NESTED '%s' COLUMNS (n FOR ORDINALITY)))};
	is(create('plain_table', sprintf $table, '$[*]'), '00000', 'JSON_TABLE is accepted');
	is(create('timed_table', sprintf $table, '$.time_tz()'),
		'0A000', 'but not with a nested path that can read the clock');
	is( create('valid', q{SELECT id, jsonb_populate_record_valid(ROW(date '2024-01-01'), doc) FROM docs}),
		'0A000', 'jsonb_populate_record_valid() parses too');
}

SKIP: {
	skip 'virtual columns came with 18', 5 if $version < 180000;
	sql($node, <<'SQL');
CREATE TABLE events (id int PRIMARY KEY, doc jsonb,
	digest text GENERATED ALWAYS AS (md5(id::text)) VIRTUAL,
	at jsonb GENERATED ALWAYS AS (jsonb_path_query_first(doc, '$.time_tz()')) VIRTUAL);
INSERT INTO events SELECT id, doc FROM docs;
CREATE VIEW digests AS SELECT id, digest FROM events;
CREATE VIEW ids AS SELECT id FROM events;
SELECT cache_create(source, key => 'id') FROM unnest('{events, digests, ids}'::regclass[]) source;
GRANT SELECT ON events, digests, ids TO reader;
REVOKE EXECUTE ON FUNCTION md5(text) FROM PUBLIC;
SQL
	follows_zone('events');
	is(outcomes('digests', 'RESET ROLE'), 'miss hit', 'a view of a virtual column hits');
	is(sqlstate($node, "SET ROLE reader; SET TimeZone = 'UTC'; SELECT cache_get('$_', 1)"),
		'42501', "$_ needs EXECUTE on the column's function")
	  for qw(events digests);
	is(outcomes('ids', 'SET ROLE reader'), 'miss hit', 'a view without that column does not');
}

done_testing();
