# Random statements give the same rows and errors with transparent caches as on
# a connection that has them off, and do not much more work.  STATEMENT_SEED and
# STATEMENT_COUNT select other and longer runs.

use strict;
use warnings;

use Cachethru  qw(start_node sql session);
use List::Util qw(all);
use StatementGenerator qw(schema statement key change setting);
use Test::More;

my $SEED  = $ENV{STATEMENT_SEED}  // 1;
my $COUNT = $ENV{STATEMENT_COUNT} // 300;

# More than five, after which a kept plan may become generic.
my $RUNS_PER_STATEMENT = 8;
my $LIVE_STATEMENTS    = 10;

# Work is pages visited, with each call of a user's function as one more page.
# A miss may do this many times the plain statement's, plus a few index probes,
# and for each key of a list one probe and the pages of its few rows.
my $WORK_FACTOR = 3;
my $SPARE_WORK  = 40;
my $PROBE_WORK  = 10;

my $node = start_node('statements', 'track_functions = pl',
	'max_parallel_workers_per_gather = 0', 'jit = off');

sql($node, schema() . <<'SQL');
CREATE FUNCTION progress(OUT work numeric, OUT hits numeric) SECURITY DEFINER LANGUAGE sql AS $$
	SELECT sum(pg_stat_get_xact_blocks_fetched(oid))
			+ coalesce(pg_stat_get_xact_function_calls('slow'::regproc), 0),
		(SELECT sum(hits + negative_hits) FROM cachethru.stats())
	FROM pg_class WHERE oid >= 16384
$$;
SQL

my ($cached, $plain, $writer) = map { session($node) } 1 .. 3;
my %totals = map { $_ => 0 } qw(runs errors simple prepared loop into);
my (@differences, @harms);

$plain->run('SET cachethru.enabled = off');
srand $SEED;

sub with_arguments {
	my ($text, @arguments) = @_;
	return $text =~ s/\$(\d)/$arguments[$1 - 1]::int/gr;
}

sub new_statement {
	my ($number)  = @_;
	my $statement = statement();
	my $text      = $statement->{text};
	my @ways      = (qw(simple prepared prepared loop), $statement->{is_ordered} ? 'into' : ());
	my $way       = $ways[ rand @ways ];
	my %body      = (
		loop => "FOR r IN $text LOOP RETURN NEXT r::text; END LOOP",
		into => "$text INTO r; RETURN NEXT r::text");

	if ($way eq 'prepared') {
		$_->run("PREPARE s$number (int, int) AS $text") for $cached, $plain;
	}
	elsif ($body{$way}) {
		$writer->run("CREATE FUNCTION s$number(int, int) RETURNS SETOF text LANGUAGE plpgsql "
			  . "AS \$\$DECLARE r record; BEGIN $body{$way}; END\$\$");
	}
	return { %$statement, way => $way, name => "s$number", runs => 0 };
}

sub command {
	my ($statement, @arguments) = @_;
	my $call = "$statement->{name}(" . join(', ', @arguments) . ')';

	return with_arguments($statement->{text}, @arguments) if $statement->{way} eq 'simple';
	return $statement->{way} eq 'prepared' ? "EXECUTE $call" : "SELECT * FROM $call";
}

# The counts of pages are flushed only between transactions.
sub execute {
	my ($command) = @_;
	my @results;

	$_->start("BEGIN; SELECT * FROM progress(); $command; SELECT * FROM progress(); COMMIT")
	  for $cached, $plain;
	for my $session ($cached, $plain) {
		my ($before, @rows) = split /\n/, $session->result;
		my $after = pop @rows;
		my ($work, $hits) = split /[|]/, $before;

		push @results, $after =~ /^(\d+)[|](\d+)$/
		  ? { rows => \@rows, work => $1 - $work, hits => $2 - $hits }
		  : { rows => \@rows, work => 0, hits => 0, has_failed => 1 };
	}
	return @results;
}

sub rows_agree {
	my ($statement, $got, $expected, @arguments) = @_;

	return "@$got" eq "@$expected" if $statement->{is_ordered};
	return 1                       if join("\n", sort @$got) eq join "\n", sort @$expected;
	return 0                       if !$statement->{drawn_from} || @$got != @$expected;

	my $format = $statement->{way} eq 'loop' ? 'r' : 'r.*';
	my $all    = with_arguments($statement->{drawn_from}, @arguments);
	my %rows   = map { $_ => 1 } split /\n/, $plain->run("SELECT $format FROM ($all) r");
	return all { $rows{$_} } @$got;
}

# LIMIT 1 and the like excuse no long list.
sub keys_to_read {
	my ($text) = @_;
	return $text =~ /LIMIT|EXISTS/ ? 0 : $text =~ tr/,//;
}

sub check {
	my ($statement) = @_;
	my @arguments   = (key(), 1 + int rand 3);
	my ($got, $expected) = execute(command($statement, @arguments));
	my $title = "$statement->{way}: " . with_arguments($statement->{text}, @arguments);
	my $spare = $SPARE_WORK + $PROBE_WORK * keys_to_read($statement->{text});

	push @differences, sprintf "%.400s\ncached: %.200s\nplain:  %.200s", $title,
	  "@{ $got->{rows} }", "@{ $expected->{rows} }"
	  if !rows_agree($statement, $got->{rows}, $expected->{rows}, @arguments);
	push @harms, sprintf "%.400s\nwork: %d, against %d", $title, $got->{work}, $expected->{work}
	  if !$expected->{has_failed} && $got->{work} > $WORK_FACTOR * $expected->{work} + $spare;

	$totals{runs}++;
	$totals{errors}++              if $expected->{has_failed};
	$totals{ $statement->{way} }++ if $got->{hits} > 0;
	return;
}

# All are made first, since a new function empties the caches.
my @waiting = map { new_statement($_) } 1 .. $COUNT;
my @live;

while (@waiting || @live) {
	push @live, splice @waiting, 0, $LIVE_STATEMENTS - @live;
	$writer->run(change()) if rand() < 0.06;
	if (rand() < 0.05) {
		my $setting = setting();
		$_->run($setting) for $cached, $plain;
	}

	my $place = int rand @live;
	check($live[$place]);
	splice @live, $place, 1 if ++$live[$place]{runs} == $RUNS_PER_STATEMENT;
}

sub none_of {
	my ($title, @problems) = @_;
	return is(scalar @problems, 0, $title)
	  || diag join "\n\n", "seed $SEED", splice @problems, 0, 10;
}

none_of('every statement has the rows or the error of the plain one', @differences);
none_of('none does much more work',                                   @harms);

note join ', ', map { "$_ $totals{$_}" } sort keys %totals;
cmp_ok($totals{$_}, '>', 0.02 * $totals{runs}, "many $_ statements hit") for qw(simple prepared loop);
cmp_ok($totals{into},   '>', 0,                    'SELECT INTO hits');
cmp_ok($totals{errors}, '>', 0,                    'some statements fail');
cmp_ok($totals{errors}, '<', 0.25 * $totals{runs}, 'most do not');

$_->quit for $cached, $plain, $writer;
done_testing();
