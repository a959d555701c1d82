# A load that began before an invalidation never overwrites it.

use strict;
use warnings;

use Cachethru qw(sql session);
use Cachethru::Source;
use Test::More;

my $source = Cachethru::Source->new('late_loads');
my $node = $source->node;
my $reader = session($node);
my $query = $source->query(1);

my %drops = (
	'a write' => '',
	'invalidating the key' => q{SELECT cache_invalidate('source', 1)},
	'invalidating all' => q{SELECT cache_invalidate('source')});

# The load that $start sets off reads 'old', and ends after the invalidation:
# before the next reader comes, or after that has stored 'new'.
sub overtake {
	my ($title, $options, $start, $finish) = @_;

	for my $drop (sort keys %drops) {
		next if !$drops{$drop} && $options =~ /'ttl'/;
		for my $next_reader (qw(after before)) {
			$source->define($options);
			$start->();
			$source->stalled;
			sql($node, "UPDATE data SET value = 'new' WHERE id = 1; $drops{$drop}");
			$source->gate->run($query) if $next_reader eq 'before';
			$source->let_through(1);
			$finish->() if $finish;

			# On a busy machine, a short ttl may run out in between.
			my $first = $next_reader eq 'before' && $options !~ /hot/ ? 'hit' : '\w+';
			like(
				$source->gate->run("$query; $query"),
				qr/^$first\|new\n(hit|stale)\|new$/,
				"$title, $drop, and a reader $next_reader it ends");
			$source->resume;
		}
	}
	return;
}

for my $mode (qw(exact ttl)) {
	overtake(
		"a reader's load ($mode)",
		"consistency => '$mode', ttl => '1h'",
		sub { $source->stall(1); $reader->start($query) },
		sub { $reader->result eq 'miss|old' or die "the load was not late\n" });
}
overtake(
	'a refresh',
	q{consistency => 'ttl', ttl => '1h', refresh_every => '200ms'},
	sub { $source->stall(1); $source->gate->run($query) });
overtake(
	'the reload of a hot key',
	q{consistency => 'ttl', ttl => '1s', hot_ttl => '1h'},
	sub {
		$source->heat(1);
		$source->stall(1);
		$source->read_until(1, q{outcome = 'stale'});
	});

$reader->quit;
done_testing();
