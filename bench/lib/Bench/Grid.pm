package Bench::Grid;

# Many small workloads, or cells, that each change one thing in a base case: a
# typed lookup per row that hits, among 10,000 rows of 100 bytes with a bigint
# key.  Each has two ways, plain SQL and cachethru.

use strict;
use warnings;

use Bench::Fixtures qw(once table rows_like_users user_table transparent_twins);
use Bench::Measure  qw(measure);
use Bench::Report   qw(paragraph median grouped ratio notes);
use Bench::Servers  qw(sql reconnect);
use Bench::Upkeep   qw(upkeep_cells);
use Bench::Ways     qw(per_row wire seconds timed);
use Exporter        qw(import);
use List::Util      qw(head min sum);

our @EXPORT_OK = qw(report_grid);

my $ROWS       = 10_000;
my $CALLS      = 50_000;
my $TWIN       = "twin_$ROWS";
my $PLAIN_TWIN = "plain_twin_$ROWS";
my %HITS       = ( hits => 0.999 );

sub items { return user_table( 'items', $ROWS ) }

# An expression for a random key from 1 to $range.
sub uniform { my ($range) = @_; return "1 + floor(random() * $range)::bigint" }
sub skewed  { my ($range) = @_; return "floor(($range + 1) ^ random())::bigint" }

# The arguments, with their defaults:
#
#   source   the cached relation (items)
#   make     code that makes it
#   calls    how many times the expressions are evaluated in a run
#   draw     an expression for i, the number of the row to read
#   redraw   whether each run gets new keys, so that no policy can learn them
#   keys     the columns, from i, that the expressions read: k and any others
#   plain, cached   the two expressions
#   warm     a query that fills the cache, if one run does not
#   way      additions to cachethru's way; "both" adds to both ways
#   server   settings, as for any workload
sub cell {
    my ( $title, %cell ) = @_;
    my $source = $cell{source} // 'items';
    my $keys   = 'keys_' . lc $title =~ s/\W+/_/gr;
    %cell = (
        make   => \&items,
        calls  => $CALLS,
        draw   => uniform($ROWS),
        keys   => 'i AS k',
        plain  => "(SELECT name FROM $source WHERE id = k)",
        cached => "(cache_get(NULL::$source, k)).name",
        way    => {},
        both   => {},
        %cell
    );
    my $draw = "SELECT $cell{keys}
        FROM (SELECT $cell{draw} AS i FROM generate_series(1, $cell{calls})) d";
    $cell{way}{before} = sub { sql("TRUNCATE $keys; INSERT INTO $keys $draw"); sql("VACUUM $keys") }
      if $cell{redraw};
    my @ways = (
        per_row( 'plain SQL', $keys, $cell{plain}, %{ $cell{both} } ),
        per_row(
            'cachethru', $keys, $cell{cached},
            expect => \%HITS,
            map { %$_ } @cell{qw(both way)}
        ),
    );
    return {
        title  => $title,
        source => $source,
        server => $cell{server},
        ways   => \@ways,
        setup  => sub {
            $cell{make}->();
            sql('SELECT setseed(0)');
            table( $keys, $draw );
            sql("SELECT cache_invalidate('$source')");
            sql( $cell{warm} // "SELECT count($cell{cached}) FROM $keys" );
        },
    };
}

# One statement a lookup, from clients.
sub wire_cell {
    my ( $title, %cell ) = @_;
    my $source = $cell{source} // 'items';
    my @load   = ( keys => $ROWS, seconds => 0.3 * seconds(), %{ $cell{load} } );
    my $plain  = $cell{plain}  // "SELECT * FROM $source WHERE id = \$1";
    my $cached = $cell{cached} // "SELECT * FROM cache_get(NULL::$source, \$1)";
    return {
        title  => $title,
        source => $source,
        setup  => sub {
            ( $cell{make} // \&items )->();
            sql("SELECT cache_invalidate('$source')");
            sql(
"SELECT count(cache_get(NULL::$source, k)) FROM generate_series(1, ${ROWS}::bigint) k"
            );
        },
        ways => [
            wire( 'plain SQL', { @load, read => $plain } ),
            wire( 'cachethru', { @load, read => $cached }, expect => \%HITS ),
        ],
    };
}

sub functions {
    my $json        = '(SELECT to_json(t) FROM items t WHERE id = k)';
    my @transparent = (
        source => $TWIN,
        make   => sub { transparent_twins($ROWS) },
        plain  => "SELECT * FROM $PLAIN_TWIN WHERE id = \$1",
        cached => "SELECT * FROM $TWIN WHERE id = \$1",
    );
    return (
        cell('base: typed cache_get'),
        cell( 'read: JSON cache_get', plain => $json, cached => q{cache_get('items', k)} ),
        cell(
            'read: JSON cache_get, key as text',
            keys   => 'i::text AS k',
            plain  => $json =~ s/= k/= k::bigint/r,
            cached => q{cache_get('items', k)}
        ),
        cell( 'read: cache_rows', cached => '(SELECT name FROM cache_rows(NULL::items, k))' ),
        cell(
            'read: cache_explain',
            calls  => $CALLS / 5,
            plain  => $json,
            cached => q{(SELECT value FROM cache_explain('items', k))}
        ),
        wire_cell( 'read: transparent, pipelined', @transparent, load => { depth => 32 } ),
        wire_cell(
            'read: transparent, unprepared', @transparent, load => { protocol => 'simple' }
        ),
    );
}

sub key_types {
    my %id = ( uuid => 'md5(i::text)::uuid', text => q{'customer/' || md5(i::text)} );
    my @cells;
    for my $type ( sort keys %id ) {
        push @cells,
          cell(
            "key: $type",
            source => "by_$type",
            make   => sub { user_table( "by_$type", $ROWS, id => $id{$type} ) },
            keys   => "$id{$type} AS k"
          );
    }
    return @cells,
      cell(
        'key: composite',
        source => 'by_pair',
        make   => sub { user_table( 'by_pair', $ROWS, key => 'id, name' ) },
        keys   => q{i AS k, 'User ' || i AS k2},
        plain  => '(SELECT email FROM by_pair WHERE id = k AND name = k2)',
        cached => '(cache_get(NULL::by_pair, k, k2)).email'
      );
}

# ascii() needs the whole value at hand, and then does next to nothing.
sub value_size {
    my ( $kilobytes, $rows, $calls ) = @_;
    my $source = "values_$kilobytes";
    my $bio =
      "(SELECT string_agg(md5(i || '.' || j), '') FROM generate_series(1, $kilobytes * 32) j)";
    return cell(
        "value: $kilobytes kB",
        source => $source,
        make   => sub { user_table( $source, $rows, bio => $bio ) },
        draw   => uniform($rows),
        calls  => $calls,
        plain  => "(SELECT ascii(bio) FROM $source WHERE id = k)",
        cached => "ascii((cache_get(NULL::$source, k)).bio)"
    );
}

sub rows_per_key {
    my ($rows) = @_;
    my ( $source, $keys ) = ( "lists_$rows", min( $ROWS, 100_000 / $rows ) );
    return cell(
        "rows a key: $rows",
        source => $source,
        make   => sub {
            user_table(
                $source, $keys * $rows,
                id    => "(i - 1) / $rows + 1",
                key   => 'id, name',
                cache => q{, key => 'id'}
            );
        },
        draw   => uniform($keys),
        calls  => min( $CALLS, 200_000 / $rows ),
        plain  => "(SELECT sum(karma) FROM $source WHERE id = k)",
        cached => "(SELECT sum(karma) FROM cache_rows(NULL::$source, k))"
    );
}

# A batch's keys are distinct and scattered, since 7919 is prime.  The order of
# plain SQL's JSON is its own, so the answers are compared object by object.
sub batches {
    my ($size) = @_;
    my @batch = (
        calls => $CALLS / $size,
        keys  =>
"i AS k, ARRAY(SELECT (i + j * 7919) % $ROWS + 1 FROM generate_series(1, $size) j) AS batch",
        way => { lookups_each => $size },
    );
    my %json = (
        plain  => '(SELECT json_agg(t) FROM items t WHERE id = ANY (batch))',
        cached => q{cache_get_many('items', batch)},
    );
    my $json = cell( "batch: $size, JSON", @batch, %json );
    my $keys = "keys_batch_${size}_json";
    for my $way ( @{ $json->{ways} } ) {
        my $array = $json{ $way->{expect} ? 'cached' : 'plain' };
        $way->{answer} = sub {
            sql("SELECT sum(hashtext(k || e::text)) FROM $keys, json_array_elements($array) e");
        };
    }
    return $json,
      cell(
        "batch: $size, typed", @batch,
        plain  => '(SELECT sum(karma) FROM items WHERE id = ANY (batch))',
        cached => '(SELECT sum(karma) FROM cache_get_many(NULL::items, batch))'
      );
}

sub entries {
    my ( $label, $count ) = @_;
    my $source = "entries_$count";
    return cell(
        "entries: $label",
        source => $source,
        make   => sub { user_table( $source, $count ) },
        server => { memory => '2GB' },
        draw   => uniform($count),
        calls  => 4 * $CALLS,
        warm   =>
          "SELECT count(cache_get(NULL::$source, k)) FROM generate_series(1, ${count}::bigint) k"
    );
}

sub too_small {
    my ( $traffic, $draw, %expect ) = @_;
    return cell(
        "cache holds a tenth: $traffic",
        source => 'crowd',
        make   => sub { user_table( 'crowd', 10 * $ROWS ) },
        server => { max_entries => $ROWS },
        draw   => $draw->( 10 * $ROWS ),
        redraw => 1,
        calls  => 2 * $CALLS,
        way    => { expect => { evictions => 0.01, %expect } }
    );
}

# A chain of tables, joined so that all but the first have the given scope.
sub make_chain {
    my ( $view, $length, $scope ) = @_;
    my %match = ( key => 't%d.id', join => 't%d.next', all => 'ANY (ARRAY[t%d.next])' );
    for my $n ( 1 .. $length ) {
        table(
            "t$n",
            "SELECT id, (id * 7919 + $n) % $ROWS + 1 AS next, name FROM ("
              . rows_like_users($ROWS) . ') r',
            "ALTER TABLE t$n ADD PRIMARY KEY (id)"
        );
    }
    my $names = join ' || ', map { "t$_.name" } 1 .. $length;
    my @joins = map { sprintf "JOIN t$_ ON t$_.id = $match{$scope}", $_ - 1 } 2 .. $length;
    once(
        "CREATE VIEW $view AS SELECT t1.id, $names AS name FROM t1 @joins",
        'SET client_min_messages = warning',
        "SELECT cache_create('$view', key => 'id')",
        'RESET client_min_messages'
    );
    my $found = sql(<<~"SQL");
        SELECT scope FROM cache_dependencies
        WHERE source = '$view'::regclass AND depends_on = 't$length'::regclass
        SQL
    die "$view has scope $found\n" if $found ne $scope;
    return;
}

sub view {
    my ( $length, $scope ) = @_;
    my ( $view, $title )   = ( "chain_${length}_$scope", "view of $length, scope $scope" );
    my @view = ( source => $view, make => sub { make_chain( $view, $length, $scope ) } );
    my $hits = cell( "$title: hit", @view, calls => 10_000 );
    return $hits if $length != 1 && $length != 8;
    return $hits,
      cell(
        "$title: miss", @view,
        calls => 2_000,
        draw  => 'row_number() OVER ()',
        way   =>
          { before => sub { sql("SELECT cache_invalidate('$view')") }, expect => { misses => 1 } }
      );
}

sub make_partitions {
    my $width = $ROWS / 500;
    once(
        'CREATE TABLE parted (LIKE users INCLUDING INDEXES) PARTITION BY RANGE (id)',
        (
            map {
                sprintf "CREATE TABLE parted_$_ PARTITION OF parted FOR VALUES FROM (%d) TO (%d)",
                  $_ * $width + 1,
                  ( $_ + 1 ) * $width + 1
            } 0 .. 499
        ),
        'INSERT INTO parted ' . rows_like_users($ROWS),
        'VACUUM (FREEZE, ANALYZE) parted',
        q{SELECT cache_create('parted')}
    );
    return;
}

sub partitions {
    my @parted = ( source => 'parted', make => \&make_partitions );
    return cell( '500 partitions: per row', @parted ),
      wire_cell( '500 partitions: per statement', @parted, load => {} );
}

sub after_writing {
    my ( $what, $table, $outcome ) = @_;
    return cell(
        "transaction that wrote $what",
        make => sub { items(); transparent_twins($ROWS) },
        way  => { expect => { $outcome => 0.999 } },
        both => {
            before => sub { sql("BEGIN; UPDATE $table SET karma = karma + 1 WHERE id = 1") },
            after  => sub { sql('ROLLBACK') },
        }
    );
}

sub plpgsql {
    my %body = (
        plain       => "SELECT name INTO result FROM $PLAIN_TWIN WHERE id = k",
        transparent => "SELECT name INTO result FROM $TWIN WHERE id = k",
        cache_get   => "result := (cache_get(NULL::$TWIN, k)).name",
    );
    my $make = sub {
        transparent_twins($ROWS);
        once(<<~"SQL") for sort keys %body;
            CREATE FUNCTION name_by_$_(k bigint, OUT result text) LANGUAGE plpgsql
            AS 'BEGIN $body{$_}; END'
            SQL
    };
    return map {
        cell(
            "PL/pgSQL: $_",
            source => $TWIN,
            make   => $make,
            calls  => 10_000,
            plain  => 'name_by_plain(k)',
            cached => "name_by_$_(k)"
        )
    } qw(cache_get transparent);
}

# Connecting is not timed.
sub first_call {
    my ( $what, $source, $make ) = @_;
    my $cell = cell( "first call: $what", source => $source, make => $make, calls => 1, draw => 1 );
    my @query =
      ( "SELECT name FROM $source WHERE id = 1", "SELECT (cache_get(NULL::$source, 1)).name" );
    for my $way ( @{ $cell->{ways} } ) {
        my $query = shift @query;
        my $once  = sub {
            reconnect();
            return timed( sub { sql($query) } );
        };
        $way->{run} = sub {
            return ( sum( map { $once->() } 1 .. 10 ) / 10, 10 );
        };
    }
    return $cell;
}

# Those that need a restart come last.
sub read_cells {
    return (
        functions(),
        key_types(),
        value_size( 4,   2_000, 10_000 ),
        value_size( 500, 20,    200 ),
        ( map { rows_per_key($_) } 1, 10, 100, 1000 ),
        ( map { batches($_) } 1, 10, 100, 1000, 10_000 ),
        view( 1, 'key' ),
        ( map { ( view( $_, 'key' ), view( $_, 'join' ), view( $_, 'all' ) ) } 2, 4, 8 ),
        after_writing( 'another table', $PLAIN_TWIN, 'hits' ),
        after_writing( 'the table',     'items',     'bypasses' ),
        plpgsql(),
        first_call( 'table',     'items',        \&items ),
        first_call( 'view of 4', 'chain_4_join', sub { make_chain( 'chain_4_join', 4, 'join' ) } ),
        ( map { wire_cell( "connections: $_", load => { clients => $_ } ) } 2, 20, 200 ),
        partitions(),
        first_call( '500 partitions', 'parted', \&make_partitions ),
        too_small( 'uniform', \&uniform, misses => 0.8 ),
        too_small( 'skewed',  \&skewed,  hits   => 0.6 ),
        entries( '1k',   1_000 ),
        entries( '100k', 100_000 ),
        entries( '1M',   1_000_000 ),
        entries( '5M',   5_000_000 ),
    );
}

sub speed {
    my ($cell) = @_;
    return ratio( $cell, { way => 'cachethru', than => 'plain SQL', speed => 1 } );
}

sub print_heading {
    return printf "\n   %-36s %13s %13s %8s\n", '', 'plain SQL, ns', 'cachethru, ns', 'speed';
}

sub print_cell {
    my ($cell) = @_;
    my $line   = sprintf '   %-36s %13s %13s %7.2fx  %s', $cell->{title},
      ( map { grouped( 1e9 * median( @{ $_->{times} } ) ) } @{ $cell->{ways} } ),
      speed($cell), join ', ', map { notes($_) } @{ $cell->{ways} };
    print $line =~ s/ +$//r, "\n";
    return;
}

sub run_cells {
    my ( $about, @cells ) = @_;
    my $wanted = $ENV{CELLS} // '';
    @cells = grep { $_->{title} =~ /(?:$wanted)/ } @cells;
    return if !@cells;

    paragraph( '', $about );
    print_heading();
    for my $cell (@cells) {
        measure($cell);
        print_cell($cell);
    }
    return @cells;
}

# Measures and prints the cells that $CELLS matches, and returns them.
sub report_grid {
    my @upkeep = run_cells( <<~'TEXT', upkeep_cells() );
        Upkeep, in time per row, per cache or, for cache_create, per call: none should
        grow with the size. Plain SQL is only a yardstick here: CREATE TRIGGER for
        cache_create, a scan for cache_warm and a filter build, the same UPDATE of an
        uncached table for a commit, and pg_stat_user_tables for cache_stats.
        TEXT
    my @reads = run_cells( <<~'TEXT', read_cells() );
        Reads, in time per call. Each cell changes one thing in the base case: a
        lookup per row that hits, among 10,000 rows of 100 bytes with a bigint key.
        TEXT
    die "CELLS matches no cell\n" if !@upkeep && !@reads;

    if (@reads) {
        paragraph( '', 'The worst reads' );
        print_heading();
        print_cell($_) for head 10, sort { speed($a) <=> speed($b) } @reads;
    }
    return @upkeep, @reads;
}

1;
