# Every built-in function that is not IMMUTABLE has been reviewed, and
# cache_create treats it as the review says.  When a new version of PostgreSQL
# fails this, read each new function's source, put it in test/lib/builtins.txt,
# and make src/analyze/builtins.c agree.

use strict;
use warnings;

use Cachethru qw(start_node sql);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_node('builtins');

sql($node, <<'SQL');
CREATE ROLE other SUPERUSER;
CREATE TYPE mood AS ENUM ();

CREATE FUNCTION null_of(type regtype) RETURNS text RETURN 'NULL::' || CASE
	WHEN type::text ~ '^any.*multirange$' THEN 'int4multirange'
	WHEN type::text ~ '^any.*range$' THEN 'int4range'
	WHEN type::text ~ '^any(compatible)?array$' THEN 'int[]'
	WHEN type::text = 'anyenum' THEN 'mood'
	WHEN type::text ~ '^"?any' THEN 'int'
	ELSE type::text END;

-- The planner drops the call, so nothing is ever run.
CREATE TABLE builtins AS
	SELECT proname AS name, 'v' || oid AS view,
		format('%s(%s)', proname, array_to_string(ARRAY(
			SELECT typname FROM unnest(proargtypes) WITH ORDINALITY a (oid, n)
				JOIN pg_type USING (oid) ORDER BY n), ',')) AS signature,
		CASE WHEN 'internal'::regtype <> ALL (proargtypes || prorettype) THEN
			format('SELECT 1 AS k WHERE true OR EXISTS (SELECT pg_catalog.%I(%s))', proname,
				array_to_string(ARRAY(
					SELECT CASE WHEN n = pronargs AND provariadic NOT IN (0, type)
						THEN 'VARIADIC ' ELSE '' END || null_of(type)
					FROM unnest(proargtypes) WITH ORDINALITY a (type, n) ORDER BY n), ', '))
		END AS query,
		'internal' AS treatment
	FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND provolatile <> 'i';

CREATE FUNCTION accepts(query text, options text) RETURNS bool LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE 'CREATE VIEW tried AS ' || query;
	EXECUTE format($q$SELECT cache_create('tried', key => 'k' %s)$q$, options);
	RAISE 'roll back';
EXCEPTION
	WHEN raise_exception THEN RETURN true;
	WHEN feature_not_supported THEN RETURN false;
END
$$;

\set ttl '$$, consistency => ''ttl'', ttl => ''1h''$$'
UPDATE builtins SET treatment = CASE
	WHEN accepts(query, '') THEN 'exact'
	WHEN accepts(query, :ttl) THEN 'ttl'
	WHEN accepts(query, :ttl || $$, vary_by => ''$$) THEN 'ttl with vary_by'
	ELSE 'never' END
WHERE query IS NOT NULL;

SELECT format('CREATE VIEW %I AS %s', view, query) FROM builtins WHERE treatment = 'exact' \gexec
SELECT cache_create(view::regclass, key => 'k') FROM builtins WHERE treatment = 'exact';

CREATE FUNCTION hits(view text) RETURNS bool
	RETURN (SELECT outcome = 'hit' FROM cache_explain(view, 1));
SELECT hits(view) FROM builtins WHERE treatment = 'exact';
UPDATE builtins SET treatment = 'no hit' WHERE CASE treatment WHEN 'exact' THEN NOT hits(view) END;
SET ROLE other;
UPDATE builtins SET treatment = 'exact by role' WHERE CASE treatment WHEN 'exact' THEN NOT hits(view) END;
RESET ROLE;
SET TimeZone = 'Pacific/Chatham';
UPDATE builtins SET treatment = 'exact by zone' WHERE CASE treatment WHEN 'exact' THEN NOT hits(view) END;
SQL

my (%reviewed, $section);
for my $line (split /\n/, slurp_file(dirname(__FILE__) . '/../lib/builtins.txt')) {
	next if $line =~ /^#/;
	if ($line =~ /^\[(.*)\]$/) {
		$section = $1;
		next;
	}
	$reviewed{$_} = $section for split ' ', $line;
}

my (@unreviewed, @disagreeing, %count);
for my $row (split /\n/, sql($node, 'SELECT name, signature, treatment FROM builtins ORDER BY 2')) {
	my ($name, $signature, $treatment) = split /\|/, $row;
	my $review = $reviewed{$signature} // $reviewed{$name};

	$count{$treatment}++;
	if (!defined $review || ($review =~ /^exact/ && !$reviewed{$signature})) {
		push @unreviewed, "$signature is treated as $treatment";
	}
	elsif ($review ne $treatment) {
		push @disagreeing, "$signature is treated as $treatment, not $review";
	}
}

is(join("\n", @unreviewed), '', 'every built-in has been reviewed');
is(join("\n", @disagreeing), '', 'each is treated as its review says');
is_deeply([ sort keys %count ],
	[ 'exact', 'exact by role', 'exact by zone', 'internal', 'never', 'ttl', 'ttl with vary_by' ],
	'every treatment occurs');

done_testing();
