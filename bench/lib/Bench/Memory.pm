package Bench::Memory;

# What a row costs in a full cache of the default size, everything included.

use strict;
use warnings;

use Bench::Fixtures qw(user_table);
use Bench::Report   qw(paragraph grouped result);
use Bench::Servers  qw(sql counters restart redis fill_redis);
use Exporter        qw(import);

our @EXPORT_OK = qw(memory_target report_memory);

my $MEGABYTES  = 256;
my $ROWS       = 2_000_000;
my $REDIS_ROWS = 1_000_000;
my $GOAL       = 200;

sub memory_target { return 11 }

sub print_row {
    my ( $name, @figures ) = @_;
    printf "   %-18s %10s %12s %12s\n", $name, map { grouped($_) } @figures;
    return;
}

# Returns the bytes for each row held.
sub fill {
    my ( $name, $lookup, $size ) = @_;
    restart( memory => "${MEGABYTES}MB" );
    sql("SELECT count($lookup) FROM generate_series(1, ${ROWS}::bigint) k");
    my $stats = counters('many_users');
    die "$ROWS rows did not fill the cache\n" if !$stats->{evictions};

    my $bytes = $MEGABYTES * 2**20 / $stats->{entries};
    print_row( $name, $stats->{entries},
        sql("SELECT avg($size) FROM many_users u WHERE id % 100 = 0"), $bytes );
    return $bytes;
}

sub redis_memory { return ( redis(qw(INFO memory)) =~ /^used_memory:(\d+)/m )[0] }

sub report_redis {
    redis('FLUSHALL');
    my $empty = redis_memory();
    fill_redis($REDIS_ROWS);
    my $rows = redis('DBSIZE');
    print_row(
        'Redis, JSON', $rows,
        sql('SELECT avg(length(to_json(u)::text)) FROM users u WHERE id % 100 = 0'),
        ( redis_memory() - $empty ) / $rows
    );
    redis('FLUSHALL');
    return;
}

# Measures and prints it, and returns the result.
sub report_memory {
    paragraph(
        memory_target() . '. ', "Memory. All of cachethru.memory, ${MEGABYTES}MB, divided
        by the rows that the cache holds once it evicts; and the growth of Redis's
        used_memory, divided by its keys."
    );
    user_table( 'many_users', $ROWS );
    printf "\n   %-18s %10s %12s %12s\n", '', 'rows held', 'row, bytes', 'cost, bytes';
    my $bytes = fill( 'cachethru, typed', 'cache_get(NULL::many_users, k)', 'pg_column_size(u)' );
    fill( 'cachethru, JSON', q{cache_get('many_users', k)}, 'length(to_json(u)::text)' );
    report_redis();
    sql('DROP TABLE many_users');

    return result(
        target => memory_target(),
        title  => 'Memory',
        figure => sprintf( '%6.0f  bytes a typed row', $bytes ),
        bound  => "<= $GOAL",
        margin => $GOAL / $bytes
    );
}

1;
