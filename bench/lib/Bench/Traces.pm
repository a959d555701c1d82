package Bench::Traces;

# Access traces: those in the folder $ENV{TRACES}, or else generated ones.
#
# In the folder, NAME.txt or NAME.txt.xz has one key a line.  An optional
# reference.tsv, with a header and the columns trace, capacity, s3fifo and
# redis_lru, gives the capacities to try and the rivals' hit ratios in percent.
# For a trace that it does not list, the rivals are simulated here.
#
# A trace is a hash of its "name", its "requests" for keys numbered from 1 to
# "keys", and its "points": a "capacity" each, with "s3fifo" and "lru" ratios.

use strict;
use warnings;

use Bench::Policies qw(lru s3fifo);
use Bench::Servers  qw(output_of);
use Exporter        qw(import);
use List::Util      qw(max uniq);

our @EXPORT_OK = qw(traces);

my @SHARES_OF_KEYS = ( 0.01, 0.05, 0.2 );
my $MIN_CAPACITY   = 100;
my $REQUESTS       = 200_000;

# A rank of up to 50,000, with a chance inversely proportional to it.
sub zipf { return int 50_000**rand }

# Each gives the key of the n-th request.
my %GENERATORS = (
    zipf => sub { zipf() },

    # A quarter of the time goes to scans of keys that never return.
    scans => sub { $_[0] % 20_000 < 5_000 ? "cold $_[0]" : zipf() },

    # Every third request belongs to a loop over 3,000 keys.
    loop => sub { $_[0] % 3 ? zipf() : 'loop ' . $_[0] % 9_000 },

    # New keys keep arriving, and the newest are the most popular.
    news => sub { int( $_[0] / 20 ) - zipf() },
);

sub reference_points {
    my ($name) = @_;
    my $file = "$ENV{TRACES}/reference.tsv";
    return unless -e $file;

    my ( $header, @lines ) = map { [split] } split /\n/, output_of( 'cat', $file );
    my @points;
    for my $line (@lines) {
        my %row = map { $header->[$_] => $line->[$_] } 0 .. $#$header;
        push @points, { %row{qw(capacity s3fifo)}, lru => $row{redis_lru} }
          if $row{trace} eq $name;
    }
    return @points;
}

sub simulated_point {
    my ( $requests, $capacity ) = @_;
    return {
        capacity => $capacity,
        s3fifo   => 100 * s3fifo( $requests, $capacity ) / @$requests,
        lru      => 100 * lru( $requests, $capacity ) / @$requests,
    };
}

sub make_trace {
    my ( $name, $requests, @points ) = @_;
    my ( $keys, %numbers ) = (0);

    die "the trace $name is empty\n" unless @$requests;
    $_      = $numbers{$_} //= ++$keys for @$requests;
    @points = map { simulated_point( $requests, $_ ) }
      uniq map { max( $MIN_CAPACITY, int $_ * $keys ) } @SHARES_OF_KEYS
      unless @points;
    return { name => $name, requests => $requests, keys => $keys, points => \@points };
}

sub read_trace {
    my ($file) = @_;
    my ($name) = $file =~ m{([^/]+)\.txt(?:\.xz)?$};
    my @keys   = split ' ', output_of( qw(xz --decompress --force --stdout), $file );
    return make_trace( $name, \@keys, reference_points($name) );
}

sub generate_trace {
    my ($name) = @_;
    srand 1;
    return make_trace( $name, [ map { $GENERATORS{$name}->($_) } 1 .. $REQUESTS ] );
}

sub traces {
    return map { generate_trace($_) } sort keys %GENERATORS unless $ENV{TRACES};
    return map { read_trace($_) } glob "'$ENV{TRACES}/*.txt{,.xz}'";
}

1;
