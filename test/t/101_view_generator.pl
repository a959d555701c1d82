# Random views under random writes give the plain query's answers.  For a long
# run: VIEW_SEED=1000 VIEW_COUNT=20000 make test ONLY=101_view_generator
# VIEW_KINDS='role swap_view' narrows what else the views and writes involve.
use strict;
use warnings;

use Test::More;

use Cachethru     qw(start_node);
use ViewGenerator qw(compare_views all_kinds);

my @kinds = $ENV{VIEW_KINDS} ? split ' ', $ENV{VIEW_KINDS} : all_kinds();
my $totals = compare_views(
	start_node('main'),
	$ENV{VIEW_SEED}  // 1,
	$ENV{VIEW_COUNT} // 500, @kinds
);
my $problem = delete $totals->{problem};

diag join ', ', map { "$totals->{$_} $_" } sort keys %$totals
  if $ENV{VIEW_COUNT};
ok(!$problem, 'every key has the rows that the plain query gives')
  or diag $problem;

# Dropping or bypassing everything would be right too.  Only lookups after a
# write to one of the view's own tables count.
cmp_ok(
	$totals->{keyed_views},
	'>',
	0.25 * $totals->{views},
	'many views have no table with scope all'
);
cmp_ok(
	$totals->{hits}, '>',
	0.4 * $totals->{lookups},
	'many lookups after a write are hits'
);
cmp_ok(
	$totals->{joined_views},
	'>',
	0.15 * $totals->{views},
	'many have a table with scope join'
);
cmp_ok(
	$totals->{transparent_hits},
	'>',
	0.1 * $totals->{hits},
	'transparent reads, of one view in five, have their share of the hits'
);
cmp_ok($totals->{"${_}_hits"} // 0, '>', 0.005 * $totals->{hits}, "and so has kind $_")
  for @kinds;
is($totals->{bypasses}, 0, 'no call of a function bypasses, except under row security');

done_testing();
