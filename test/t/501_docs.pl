# Runs the sql blocks of the README and the manual, each page in a new database.
#
# "-- returns a 1, b 2" after a statement gives its rows.  A plain block right
# after an sql block gives the last statement's output, timings aside.

use strict;
use warnings;

use Cachethru qw(start_node sql lookup session);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('docs');
my $claims = 0;

sub untimed {
	my ($text) = @_;
	return join "\n", map { s/^\s+| \(actual .*//gr } split /\n/, $text;
}

sub check_page {
	my ($page, $database) = @_;
	my $text = slurp_file($page);
	my $session = session($node, $database);

	while ($text =~ /^ *```sql\n(.*?)^ *```\n(?:\n```\n(.*?)^```)?/msg) {
		my ($block, $shown, $output) = ($1, $2);

		for my $statement ($block =~ /\s*(.+?(?:; *(?:--[^\n]*)?$|\z))/msg) {
			next if $statement !~ /\S/;
			my ($claim) = $statement =~ /-- returns (.*)/;

			$output = $session->run("$statement\n") =~ s/^NOTICE: .*\n?//mgr;
			unlike($output, qr/^(ERROR|WARNING):/m, "$page: $statement");
			next if !defined $claim;
			is($output =~ tr/|/ /r =~ s/\n/, /gr, $claim =~ s/^no row$//r, '... returns');
			$claims++;
		}
		is(untimed($output), untimed($shown), '... shows') if defined $shown;
	}
	return $session->quit;
}

for my $page ('README.md', glob 'docs/*.md') {
	my ($database) = $page =~ /(\w+)\.md$/;

	sql($node, qq{CREATE DATABASE "$database"});
	check_page($page, $database);
}
cmp_ok($claims, '>', 0, 'claims were found');

# The README: "a write to user 42's orders drops only this entry".
sql($node, <<'SQL', 'README');
INSERT INTO orders VALUES (1, 42, 10), (2, 43, 5);
SELECT cache_get('spend', 42), cache_get('spend', 43);
INSERT INTO orders VALUES (3, 42, 1);
SQL
is(lookup($node, q{'spend', 42}, 'README'),
	'miss|{"user_id":42,"count":2,"sum":11}', 'a write drops its entry');
is(lookup($node, q{'spend', 43}, 'README'),
	'hit|{"user_id":43,"count":1,"sum":5}', 'and no other');

done_testing();
