# Measures and reports the targets given as arguments, or 1 to 14.
# scripts/bench.sh starts the servers.  Fails if a figure's check does, but not
# for a missed target.

use strict;
use warnings;

use Bench::Caches   qw(report_caches);
use Bench::Chart    qw(write_chart);
use Bench::Forum    qw(forum_target forum_workloads report_forum_hits);
use Bench::Grid     qw(report_grid);
use Bench::HitRatio qw(hit_ratio_target report_hit_ratios);
use Bench::Measure  qw(measure);
use Bench::Memory   qw(memory_target report_memory);
use Bench::Report   qw(report_method report_workload report_summary);
use Bench::Targets  qw(workloads);
use List::Util      qw(any);

my @workloads = ( workloads(), forum_workloads() );
my @targets   = ( 1 .. 14, forum_target() );
my @known     = ( @targets, 'grid', 'caches' );
my %wanted    = map { $_ => 1 } @ARGV ? @ARGV : 1 .. 14;
for my $name (@ARGV) {
    die "no target $name: there are @known\n" unless any { $_ eq $name } @known;
}

# What is not a time.
my %reports = (
    memory_target()    => \&report_memory,
    hit_ratio_target() => \&report_hit_ratios,
    forum_target()     => \&report_forum_hits,
);
my @results;

STDOUT->autoflush(1);
report_method() if $wanted{grid} || any { $wanted{ $_->{target} } } @workloads;
for my $target ( grep { $wanted{$_} } @targets ) {
    for my $workload ( grep { $_->{target} eq $target } @workloads ) {
        measure($workload);
        push @results, report_workload($workload);
    }
    push @results, $reports{$target}->() if $reports{$target};
}
report_summary(@results)             if @results;
write_chart( $ENV{CHART}, @results ) if $ENV{CHART};
push @workloads, report_grid() if $wanted{grid};
report_caches() if $wanted{caches};

die "\nA check failed: its figure does not show what it claims.\n"
  if any { $_->{faults} } map { @{ $_->{ways} } } @workloads;
