# Definitions travel with the schema, and outlive the server's memory.

use strict;
use warnings;

use Cachethru qw(start_node sql lookup);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('dump');
my $folder = PostgreSQL::Test::Utils::tempdir();

# The dropped column gives the key other attribute numbers after a restore.
sql($node, <<'SQL');
CREATE SCHEMA "My App";
CREATE TABLE "My App".seats (gone int, aisle text, "No." int, guest text);
ALTER TABLE "My App".seats DROP gone;
INSERT INTO "My App".seats VALUES ('a', 1, 'Ada');
SELECT cache_create('"My App".seats', key => '"No.", aisle', ttl => '1 hour',
	negative_ttl => '5s', jitter => 0.25, bloom => false);
ALTER TABLE "My App".seats RENAME aisle TO line;
SQL

my $definitions = q{
	SELECT source, key, consistency, ttl, negative_ttl, jitter, bloom, state,
		(SELECT count(*) FROM pg_trigger WHERE tgrelid = source)
	FROM cache_definitions};
my $original = sql($node, $definitions);
like($original, qr/"No\.", line\|exact\|01:00:00.*active/, 'the original');

# The cache is defined as before, starts empty, hits, and notices a write.
sub works {
	my ($database, $title) = @_;
	my @answers;

	is(sql($node, $definitions, $database), $original, "$title: definition");
	for my $guest (qw(Bea Ada)) {
		push @answers, lookup($node, q{'"My App".seats', 1, 'a'}, $database)
		  for 1, 2;
		sql($node, qq{UPDATE "My App".seats SET guest = '$guest'}, $database);
	}
	return is(
		join(' ', map { /^(\w+).*"(\w+)"\}$/ } @answers),
		'miss Ada hit Ada miss Bea hit Bea',
		"$title: lookups");
}

sub dump_to {
	my ($file, @options) = @_;
	system_or_bail('pg_dump', @options, "--file=$folder/$file",
		$node->connstr('postgres'));
	return "$folder/$file";
}

sub restore_script {
	my ($database, @options) = @_;
	return sql($node, slurp_file(dump_to("$database.sql", @options)), $database);
}

sub restore_archive {
	my ($database, @options) = @_;
	return system_or_bail('pg_restore', '--exit-on-error', @options,
		'--dbname=' . $node->connstr($database),
		dump_to('archive', '--format=custom'));
}

sql($node, "CREATE DATABASE $_") for qw(plain bare archive);

restore_script('plain');
works('plain', 'a plain dump');

restore_script('bare', '--schema-only');
is(lookup($node, q{'"My App".seats', 1, 'a'}, 'bare'),
	'miss|', 'a schema-only dump has the cache');
restore_archive('bare', '--data-only', '--disable-triggers');
works('bare', 'data loaded with triggers disabled');

restore_archive('archive', '--jobs=2');
works('archive', 'a parallel restore');
restore_archive('archive', '--clean', '--single-transaction');
works('archive', 'a restore over the old objects');

works('postgres', 'before a restart');
$node->restart;
works('postgres', 'a restart');
$node->stop('immediate');
$node->start;
works('postgres', 'a crash');

done_testing();
