# pg_upgrade keeps every definition, whether or not the new server preloads the
# library yet.  OLD_BINDIR names the version to start from; by default, this one.

use strict;
use warnings;

use Cachethru       qw(start_node sql);
use Cachethru::Shop qw(start_shop definitions works);
use PostgreSQL::Test::Utils;
use Test::More;

my ($new_bin) = run_command([qw(pg_config --bindir)]);
my $old_bin = $ENV{OLD_BINDIR} // $new_bin;

# Both servers must agree on checksums, whose default changed in 18.
sub stop_without_checksums {
	my ($node) = @_;
	my $has_checksums = sql($node, 'SHOW data_checksums') eq 'on';

	$node->stop;
	system_or_bail(qw(pg_checksums --disable --no-sync), $node->data_dir)
	  if $has_checksums;
	return;
}

my ($old, $definitions);
{
	local $ENV{PATH} = "$old_bin:$ENV{PATH}";
	$old = start_shop('old');
	sql($old, <<'SQL');
ALTER TABLE tags DROP note;
ALTER TABLE orders RENAME user_id TO buyer;
CREATE VIEW late AS SELECT id, name FROM users GROUP BY id;
CREATE MATERIALIZED VIEW late_stored AS TABLE late;
SELECT cache_create('late', key => 'id'), cache_create('late_stored', key => 'id');
SQL
	$definitions = definitions($old);

	# PostgreSQL 15.20 gives every column an option that 18.6 refuses.
	sql($old, q{UPDATE pg_attribute SET attoptions = NULL
		WHERE attoptions::text LIKE '%pg_attver=%'})
	  if $old_bin ne $new_bin;
	stop_without_checksums($old);
}

# pg_upgrade writes scripts to the current directory.
chdir $old->basedir or die "chdir: $!\n";

for my $libraries ('cachethru', '') {
	my $new = start_node("new_$libraries", q{search_path = 'public, shop'});
	my $title =
	  $old->pg_version . ' to ' . $new->pg_version . ", preloading '$libraries'";

	sql($new, 'DROP EXTENSION cachethru');
	stop_without_checksums($new);
	command_ok(
		[   'pg_upgrade', '--no-sync',
			'--socketdir=' . $new->host,
			"--old-bindir=$old_bin",
			'--old-datadir=' . $old->data_dir,
			'--old-port=' . $old->port,
			"--new-bindir=$new_bin",
			'--new-datadir=' . $new->data_dir,
			'--new-port=' . $new->port,
			"--new-options=-c shared_preload_libraries=$libraries"
		],
		$title)
	  or diag map { slurp_file($_) =~ /^(pg_restore: error.*)/ms }
	  glob $new->data_dir . '/pg_upgrade_output.d/*/log/pg_upgrade_dump_*';

	$new->start;
	is(definitions($new), $definitions, "$title: definitions");
	works($new, "$title: lookups");
	is(sql($new, 'DROP EXTENSION cachethru; SELECT * FROM traces()'),
		'', "$title: DROP EXTENSION leaves nothing");
	$new->stop;
}

done_testing();
