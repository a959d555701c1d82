package Bench::Report;

# Prints measured workloads.

use strict;
use warnings;

use Bench::Measure qw(rounds);
use Bench::Servers qw(sql output_of);
use Bench::Ways    qw(clients seconds);
use Exporter       qw(import);
use List::Util     qw(first max min);
use Text::Wrap     qw(wrap);

our @EXPORT_OK = qw(paragraph report_method report_workload summary);

sub median {
    my @values = @_;
    @values = sort { $a <=> $b } @values;
    return ( $values[ $#values / 2 ] + $values[ @values / 2 ] ) / 2;
}

sub grouped {
    my ($number) = @_;
    return sprintf( '%.0f', $number ) =~ s/(?<=\d)(?=(?:\d{3})+$)/,/gr;
}

sub paragraph {
    my ( $lead, $text ) = @_;
    local $Text::Wrap::unexpand = 0;
    print "\n", wrap( $lead, ' ' x length $lead, join ' ', split ' ', $text ), "\n";
    return;
}

sub times_of {
    my ( $workload, $name ) = @_;
    my $way = first { $_->{name} eq $name } @{ $workload->{ways} };
    return $way && $way->{times};
}

# The median of each round's own ratio, after taking $overhead off both times.
sub ratio {
    my ( $workload, $goal, $overhead ) = @_;
    my ( $ours, $theirs ) = map { times_of( $workload, $_ ) } @$goal{qw(way than)};
    ( $ours, $theirs ) = ( $theirs, $ours ) if $goal->{speed};
    return median map { ( $ours->[$_] - $overhead ) / ( $theirs->[$_] - $overhead ) } 0 .. $#$ours;
}

sub verdict {
    my ( $workload, $goal ) = @_;
    my $ratio = ratio( $workload, $goal, 0 );
    my ( $measure, $bound, $met ) =
      $goal->{speed}
      ? ( 'speed', ">= $goal->{speed}x", $ratio >= $goal->{speed} )
      : ( 'time', "<= $goal->{time}x", $ratio <= $goal->{time} );
    my $word = $met ? 'met' : 'MISSED';
    $word = 'INVALID' if grep { $_->{faults} } @{ $workload->{ways} };
    return sprintf '%6.2fx the %-24s target %-8s %s', $ratio,
      "$measure of $goal->{than}", $bound, $word;
}

sub report_way {
    my ( $way, $unit ) = @_;
    my @figures = map { $unit =~ /^ns/ ? $_ * 1e9 : 1 / $_ } @{ $way->{times} };
    my @notes =
      map { sprintf '%.1f%% %s', 100 * median( @{ $way->{shares}{$_} } ), $_ }
      sort keys %{ $way->{shares} // {} };
    push @notes, map { "CHECK FAILED: $_" } sort keys %{ $way->{faults} // {} };

    my $line = sprintf '   %-15s %9s %-10s %-21s %s', $way->{name},
      grouped( median @figures ), $unit,
      '(' . grouped( min @figures ) . ' to ' . grouped( max @figures ) . ')',
      join ', ', @notes;
    print $line =~ s/ +$//r, "\n";
    return;
}

sub report_method {
    my $postgres = sql('SHOW server_version')                   =~ s/ .*//r;
    my ($redis)  = output_of(qw(redis-server --version))        =~ /v=(\S+)/;
    my ($pgpool) = output_of('/usr/sbin/pgpool --version 2>&1') =~ /version (\S+)/;
    my $cores    = output_of('nproc');
    my ( $rounds, $clients, $seconds ) = ( rounds(), clients(), seconds() );

    paragraph( '', <<~"TEXT" );
        PostgreSQL $postgres, Redis $redis and pgpool-II $pgpool, sharing $cores
        cores with their clients. users has 1M rows of about 100 bytes and a
        bigint key; the view spend counts and sums the 200 orders of each of
        5,000 users. All data is in memory; fsync, JIT and parallel query are off.
        TEXT
    paragraph( '', <<~"TEXT" );
        Figures are medians (and ranges) of $rounds interleaved rounds; a ratio is
        the median of each round's ratio. Rates are from $clients clients on
        loopback TCP, for $seconds s a round, with prepared statements and uniformly
        random keys. Per-row times are from one connection and include the scan that
        supplies the keys. Percentages are cache_stats counters over the lookups
        made. Answers are compared with plain SQL's. ROUNDS=n and DURATION=seconds
        change the length of a run.
        TEXT
    return;
}

sub report_workload {
    my ($workload) = @_;
    my $scan = times_of( $workload, 'scan alone' );

    paragraph( "$workload->{target}. ", "$workload->{title}. $workload->{about}" );
    print "\n";
    report_way( $_, $workload->{unit} ) for @{ $workload->{ways} };
    for my $goal ( @{ $workload->{goals} } ) {
        printf "   %-15s %s\n", "$goal->{way}:", verdict( $workload, $goal );
        printf "   %-15s %6.2fx without the scan\n", '', ratio( $workload, $goal, median @$scan )
          if $scan;
    }
    return;
}

# A line for each goal.
sub summary {
    my ($workload) = @_;
    return
      map { sprintf "%2d. %-28s %s\n", @$workload{qw(target title)}, verdict( $workload, $_ ) }
      @{ $workload->{goals} };
}

1;
