package Bench::HitRatio;

# Hit ratios beside those of other policies.

use strict;
use warnings;

use Bench::Report  qw(paragraph result);
use Bench::Servers qw(sql copy_in counters restart);
use Bench::Traces  qw(traces);
use Exporter       qw(import);
use List::Util     qw(max min reduce sum);

our @EXPORT_OK = qw(hit_ratio_target report_hit_ratios);

my @POLICIES = qw(cachethru s3fifo lru);

sub hit_ratio_target { return 12 }

sub load {
    my ($trace) = @_;
    sql('TRUNCATE traced, trace');
    sql("INSERT INTO traced SELECT generate_series(1, $trace->{keys})");
    copy_in( 'trace', join "\n", @{ $trace->{requests} } );
    return;
}

# Returns the percentage of hits.
sub replay {
    my ( $trace, $capacity ) = @_;
    my $requests = @{ $trace->{requests} };

    restart( max_entries => $capacity );
    my $right = sql('SELECT count(*) FROM trace WHERE (cache_get(NULL::traced, k)).id = k');
    my $stats = counters('traced');
    die "the replay of $trace->{name} does not show what it claims\n"
      if $right != $requests
      || $stats->{hits} + $stats->{misses} != $requests
      || $stats->{entries} != min( $capacity, $trace->{keys} );
    return 100 * $stats->{hits} / $requests;
}

sub print_row {
    my ( $name, $point ) = @_;
    printf "   %-15s %9s %9.2f %9.2f %9.2f\n", $name, @$point{ 'capacity', @POLICIES };
    return;
}

sub lead {
    my ( $title, $ours, $theirs, $rival, $least ) = @_;
    return result(
        target => hit_ratio_target(),
        title  => $title,
        figure => sprintf( '%+6.2f  points over %s', $ours - $theirs, $rival ),
        bound  => "> $least",
        margin => ( $ours - $least ) / max( $theirs, 0.01 )
    );
}

# Measures and prints them, and returns the results.
sub report_hit_ratios {
    my ( @points, %mean );
    my $origin = $ENV{TRACES}
      ? q{The rivals are simulations: S3-FIFO and Redis's LRU from the folder's
        reference.tsv, or else S3-FIFO and exact LRU from Bench::Policies.}
      : 'The traces are generated, and the rivals simulated; TRACES=folder
        replays recorded ones.';

    paragraph(
        hit_ratio_target() . '. ', "Hit ratio. Percent of hits when a trace goes through
        cache_get from a cold start, with cachethru.max_entries as the capacity. $origin"
    );
    printf "\n   %-15s %9s %9s %9s %9s\n", qw(trace capacity cachethru S3-FIFO LRU);
    for my $trace ( traces() ) {
        load($trace);
        for my $point ( @{ $trace->{points} } ) {
            $point->{cachethru} = replay( $trace, $point->{capacity} );
            print_row( $trace->{name}, $point );
            push @points, $point;
        }
    }
    for my $policy (@POLICIES) {
        $mean{$policy} = sum( map { $_->{$policy} } @points ) / @points;
    }
    print_row( 'mean', { %mean, capacity => '' } );

    my $worst =
      reduce { $a->{cachethru} - $a->{lru} < $b->{cachethru} - $b->{lru} ? $a : $b } @points;
    return lead( 'Hit ratio, mean', @mean{qw(cachethru s3fifo)}, 'S3-FIFO', 0 ),
      lead( 'Hit ratio, worst case', @$worst{qw(cachethru lru)}, 'LRU', -1 );
}

1;
