package Bench::Policies;

# Simulations of rival eviction policies, for entries of one size.  Each takes
# a trace of small integers and a capacity, and counts the hits from a cold
# start.

use strict;
use warnings;

use Exporter qw(import);

our @EXPORT_OK = qw(lru s3fifo);

# The cache holds the keys whose latest request is at or after $oldest.
sub lru {
    my ( $trace, $capacity ) = @_;
    my ( $hits, $oldest, @latest ) = ( 0, 0 );

    for my $now ( 0 .. $#$trace ) {
        my $key = $trace->[$now];
        if ( ( $latest[$key] // -1 ) >= $oldest ) {
            $hits++;
        }
        elsif ( $now - $hits >= $capacity ) {
            $oldest++ while $latest[ $trace->[$oldest] ] != $oldest;
            $oldest++;
        }
        $latest[$key] = $now;
    }
    return $hits;
}

# New keys enter a small queue of a tenth of the capacity.  Those read again
# there move on to the main queue; the others leave a ghost, and go straight to
# the main queue if they return soon.  The main queue gives a key one more turn
# for each read, up to three.
sub s3fifo {
    my ( $trace, $capacity ) = @_;
    my ( $hits, $ghosts, @small, @main, @reads, @ghost_number ) = ( 0, 0 );

    for my $key (@$trace) {
        if ( defined $reads[$key] ) {
            $hits++;
            $reads[$key]++ if $reads[$key] < 3;
            next;
        }
        while ( @small + @main >= $capacity ) {
            my $is_small = @small >= 0.1 * $capacity;
            my $head     = $is_small ? shift @small : shift @main;
            if ( $reads[$head] ) {
                $reads[$head] = $is_small ? 0 : $reads[$head] - 1;
                push @main, $head;
                next;
            }
            undef $reads[$head];
            $ghost_number[$head] = ++$ghosts if $is_small;
        }
        my $ghost = $ghost_number[$key];
        push @{ $ghost && $ghosts - $ghost < 0.9 * $capacity ? \@main : \@small }, $key;
        $reads[$key] = $ghost_number[$key] = 0;
    }
    return $hits;
}

1;
