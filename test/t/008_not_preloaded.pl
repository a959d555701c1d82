# Without shared_preload_libraries there is no cache, but nothing else breaks.

use strict;
use warnings;

use Cachethru qw(start_node sql sqlstate lookup);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('not_preloaded');

sub restart_with {
	my ($libraries) = @_;
	$node->append_conf('postgresql.conf',
		"shared_preload_libraries = '$libraries'");
	return $node->restart;
}

sql($node, <<'SQL');
CREATE TABLE users (id int PRIMARY KEY, name text);
INSERT INTO users VALUES (1, 'Ada');
SELECT cache_create('users');
CREATE DATABASE restored;
SQL
restart_with('');

is(sqlstate($node, q{UPDATE users SET name = 'Bea'}), '00000', 'writes work');

my (undef, $output, $messages) = $node->psql('postgres', <<'SQL');
SELECT outcome, value FROM cache_explain('users', 1);
SELECT name FROM cache_get(NULL::users, 1);
SELECT cache_get_many('users', '{2}');
SQL
is($output, qq(bypass|{"id":1,"name":"Bea"}\nBea\n[null]), 'lookups bypass');
is(scalar(() = $messages =~ /WARNING/g), 1, 'with one warning');

is(sqlstate($node, q{SELECT cache_create('users')}),
	'55000', 'cache_create is refused');
(undef, undef, $messages) =
  $node->psql('postgres', q{SELECT cache_create('users')});
like($messages, qr/HINT: .*shared_preload_libraries/, 'with the fix as its hint');

like(
	sql($node, 'SELECT state, reason FROM cache_definitions'),
	qr/^bypassed\|.*preload/,
	'cache_definitions says why');
is( sqlstate(
		$node, q{TABLE cache_stats; TABLE cache_memory;
		SELECT cache_invalidate('users', 1), cache_stats_reset()}),
	'00000',
	'monitoring and maintenance do not fail');

my ($dump) = run_command([ 'pg_dump', $node->connstr('postgres') ]);
is(sqlstate($node, $dump, 'restored'),
	'00000', 'a dump restores, CREATE EXTENSION included');

sql($node, 'DROP EXTENSION cachethru');
is( sql(
		$node, 'SELECT count(*) FROM pg_seclabel; SELECT count(*) FROM pg_trigger'
	),
	"0\n0",
	'DROP EXTENSION leaves nothing behind');

restart_with('cachethru');
is_deeply(
	[ map { lookup($node, q{'users', 1}, 'restored') } 1, 2 ],
	[ map { qq($_|{"id":1,"name":"Bea"}) } qw(miss hit) ],
	'the restored cache works once the library is preloaded');

done_testing();
