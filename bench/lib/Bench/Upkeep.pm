package Bench::Upkeep;

# The grid's cells for work other than reads, each at a usual size and at ten
# times that.

use strict;
use warnings;

use Bench::Fixtures qw(user_table);
use Bench::Servers  qw(sql await_filters);
use Bench::Ways     qw(bulk);
use Exporter        qw(import);

our @EXPORT_OK = qw(upkeep_cells);

# $plain and $cached are the arguments of bulk() that follow the size.
sub cell {
    my ( $title, $size, $plain, $cached, %cell ) = @_;
    return {
        title => $title,
        ways  => [ bulk( 'plain SQL', $size, @$plain ), bulk( 'cachethru', $size, @$cached ) ],
        %cell,
    };
}

sub running {
    my ($statement) = @_;
    return sub { sql($statement) };
}

sub on_tables {
    my ( $label, $rows )  = @_;
    my ( $table, $plain ) = ( "kept_$rows", "unkept_$rows" );
    my @tables = (
        source => $table,
        setup  => sub {
            user_table( $plain, $rows, cache => undef );
            user_table( $table, $rows );
            sql("SELECT cache_create('$table')");
        }
    );
    my $drop    = running("SELECT cache_drop('$table')");
    my $create  = running("SELECT cache_create('$table')");
    my $empty   = running("SELECT cache_invalidate('$table')");
    my $warm    = running("SELECT cache_warm('$table')");
    my $trigger = "CREATE OR REPLACE TRIGGER yardstick BEFORE DELETE ON $plain
        FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()";
    my $keys   = $rows / 10;
    my $update = "SET karma = karma + 1 WHERE id <= $keys";
    my $digest = "SELECT sum(hashtext((%s)::text)) FROM generate_series(1, ${keys}::bigint) k";
    my $read   = running( sprintf $digest, "cache_get(NULL::$table, k)" );

    return (
        cell(
            "cache_create: $label rows",
            1,
            [ running($trigger), before => \&await_filters ],
            [ $create, before => $drop ], @tables
        ),
        cell(
            "filter build: $label rows",
            $rows,
            [ running("SELECT count(hashint8(id)) FROM $plain") ],
            [ sub { $create->(); await_filters() }, before => $drop ], @tables
        ),
        cell(
            "cache_warm: $label rows",
            $rows,
            [ running("SELECT count(t) FROM $plain t") ],
            [ $warm, before => $empty, expect => { loaded_keys => 1 } ], @tables
        ),
        cell(
            "commit: $keys keys",
            $keys,
            [ running("UPDATE $plain $update"), before => running("VACUUM $plain") ],
            [
                running("UPDATE $table $update"),
                before => sub { sql("VACUUM $table"); $read->() },
                answer => $read,
                oracle => running( sprintf $digest, "SELECT t FROM $table t WHERE id = k" )
            ],
            @tables
        ),
    );
}

# Other cells leave caches and tables too, so both ways divide by their rows.
sub statistics {
    my ($count) = @_;
    my $way = sub {
        my ( $name, $view ) = @_;
        my $rows;
        my $read = bulk( $name, 1, sub { $rows = sql("SELECT count(s) FROM $view s") } )->{run};
        return { name => $name, run => sub { my ($time) = $read->(); return $time / $rows } };
    };
    return {
        title  => "cache_stats: $count more caches",
        source => 'users',
        setup  =>
          sub { user_table( "counted_$_", 100, cache => ', bloom => false' ) for 1 .. $count },
        ways =>
          [ $way->( 'plain SQL', 'pg_stat_user_tables' ), $way->( 'cachethru', 'cache_stats' ) ],
    };
}

sub upkeep_cells {
    my @usual  = on_tables( '100k', 100_000 );
    my @larger = on_tables( '1M',   1_000_000 );
    return ( map { ( $usual[$_], $larger[$_] ) } 0 .. $#usual ), statistics(10), statistics(100);
}

1;
