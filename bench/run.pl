# Measures and reports the workloads of the targets given as arguments, or of
# all.  scripts/bench.sh starts the servers.  Fails if a figure's check does,
# but not for a missed target.

use strict;
use warnings;

use Bench::HitRatio qw(hit_ratio_target report_hit_ratios);
use Bench::Measure  qw(measure);
use Bench::Report   qw(report_method report_workload summary);
use Bench::Targets  qw(workloads);
use List::Util      qw(any uniq);

my @workloads = workloads();
my @targets   = ( uniq( map { $_->{target} } @workloads ), hit_ratio_target() );
my %wanted    = map { $_ => 1 } @ARGV ? @ARGV : @targets;
for my $number (@ARGV) {
    die "no target $number: there are @targets\n"
      unless any { $_ eq $number } @targets;
}
@workloads = grep { $wanted{ $_->{target} } } @workloads;

STDOUT->autoflush(1);
report_method() if @workloads;
for my $workload (@workloads) {
    measure($workload);
    report_workload($workload);
}
my @hit_ratios = $wanted{ hit_ratio_target() } ? report_hit_ratios() : ();
print "\nSummary\n", ( map { summary($_) } @workloads ), @hit_ratios;

die "\nA check failed: its figure does not show what it claims.\n"
  if any { $_->{faults} } map { @{ $_->{ways} } } @workloads;
