package Bench::Targets;

# The workloads.  To add one, add a hash of
#
#   target, title, about   its number and description
#   source        the cache whose counters the ways check
#   unit          "ns/..." for a time, or anything else for a rate
#   setup         optional code to run once
#   max_entries   optional cap on the cache
#   ways          the contenders (see Bench::Ways), with plain SQL first
#   goals         ratios between two ways: a least "speed" or a most "time"

use strict;
use warnings;

use Bench::Servers qw(sql copy_in counters fill_redis);
use Bench::Ways    qw(per_row bulk wire);
use Exporter       qw(import);

our @EXPORT_OK = qw(workloads);

my $HOT_USERS    = 100_000;
my $BUYERS       = 5_000;
my $WRITTEN_ROWS = 100_000;

my @ALL_HITS = ( expect   => { hits => 0.999 } );
my @REDIS    = ( protocol => 'redis',  port => $ENV{REDIS_PORT} );
my @PGPOOL   = ( protocol => 'simple', port => $ENV{PGPOOL_PORT} );

my $PLAIN_NAME   = '(SELECT name FROM users WHERE id = k)';
my $CACHED_NAME  = '(cache_get(NULL::users, k)).name';
my $PLAIN_SPEND  = 'SELECT * FROM spend WHERE user_id = $1';
my $CACHED_SPEND = q{SELECT cache_get('spend', $1)};

# pgpool-II caches no view, so it gets the view's query.
my $PGPOOL_SPEND =
  'SELECT user_id, count(*), sum(total) FROM orders WHERE user_id = $1 GROUP BY user_id';

sub faster {
    my ( $than, $speed ) = @_;
    return { way => 'cachethru', than => $than, speed => $speed };
}

sub costs {
    my ( $way, $than, $time ) = @_;
    return { way => $way, than => $than, time => $time };
}

# An entry holds each form, typed or JSON, that was asked for.  Starting from an
# empty cache leaves only the form that $lookup uses.
sub warm {
    my ( $source, $lookup, $keys ) = @_;
    sql("SELECT cache_invalidate('$source')");
    sql("SELECT count($lookup) FROM generate_series(1, ${keys}::bigint) k");
    return;
}

sub warm_users {
    warm( 'users', q{cache_get('users', k)}, $HOT_USERS );
    fill_redis($HOT_USERS);
    return;
}

sub warm_spend { return warm( 'spend', q{cache_get('spend', k)}, $BUYERS ) }

sub scan_alone {
    my ($table) = @_;
    return per_row( 'scan alone', $table, 'k', answer => undef );
}

sub typed_hits {
    my ( $label, $keys, $speed ) = @_;
    my $table = lc "keys_$label";
    return {
        target => 1,
        title  => "Lookup per row, $label keys",
        about  => "$CACHED_NAME against $PLAIN_NAME.",
        source => 'users',
        unit   => 'ns/row',
        setup  => sub { warm( 'users', $CACHED_NAME, $keys ) },
        ways   => [
            per_row( 'plain SQL', $table, $PLAIN_NAME ),
            per_row( 'cachethru', $table, $CACHED_NAME, @ALL_HITS ),
            scan_alone($table),
        ],
        goals => [ faster( 'plain SQL', $speed ) ],
    };
}

sub batches {
    my @load = ( keys => $HOT_USERS, batch => 100 );
    return {
        target => 2,
        title  => 'Batches of 100 keys',
        about  => 'cache_get_many against to_json ... = ANY, and against MGET of
            the same JSON, over 100k users.',
        source => 'users',
        unit   => 'batches/s',
        setup  => \&warm_users,
        ways   => [
            wire(
                'plain SQL', { @load, read => 'SELECT to_json(u) FROM users u WHERE id = ANY ($1)' }
            ),
            wire( 'Redis', { @load, @REDIS, read => 'MGET' } ),
            wire(
                'cachethru', { @load, read => q{SELECT cache_get_many('users', $1::bigint[])} },
                @ALL_HITS
            ),
        ],
        goals => [ faster( 'Redis', 3 ), faster( 'plain SQL', 4 ) ],
    };
}

sub pipelined_rows {
    my @load = ( keys => $HOT_USERS, depth => 32 );
    return {
        target => 3,
        title  => 'One row, pipelined',
        about  => 'cache_get against to_json by primary key, GET of the same JSON,
            and a C function that does no work, in pipelines of 32 over 100k users.',
        source => 'users',
        unit   => 'keys/s',
        setup  => \&warm_users,
        ways   => [
            wire( 'plain SQL', { @load, read => 'SELECT to_json(u) FROM users u WHERE id = $1' } ),
            wire( 'Redis',     { @load, @REDIS, read => 'GET' } ),
            wire(
                'empty function',
                { @load, read => q{SELECT empty('users', $1)} },
                answer => undef
            ),
            wire( 'cachethru', { @load, read => q{SELECT cache_get('users', $1)} }, @ALL_HITS ),
        ],
        goals => [ faster( 'plain SQL', 1.5 ), faster( 'empty function', 0.8 ) ],
    };
}

sub pipelined_view {
    my @load = ( keys => $BUYERS, depth => 32 );
    return {
        target => 5,
        title  => 'A view, pipelined',
        about  => "$CACHED_SPEND against $PLAIN_SPEND, in pipelines of 32.",
        source => 'spend',
        unit   => 'keys/s',
        setup  => \&warm_spend,
        ways   => [
            wire( 'plain SQL', { @load, read => $PLAIN_SPEND } ),
            wire( 'cachethru', { @load, read => $CACHED_SPEND }, @ALL_HITS ),
        ],
        goals => [ faster( 'plain SQL', 30 ) ],
    };
}

sub view_without_writes {
    my %pgpool = ( keys => $BUYERS, @PGPOOL, read => $PGPOOL_SPEND );
    return {
        target => 6,
        title  => 'A view, no writes',
        about  => 'For reference, one request at a time: pgpool-II at its best, with
            its query cache warm, on the simple protocol.',
        source => 'spend',
        unit   => 'requests/s',
        setup  => sub {
            warm_spend();
            wire( 'warm-up', { %pgpool, sample => 10 * $BUYERS } )->{answer}->();
        },
        ways => [
            wire( 'plain SQL', { keys => $BUYERS, read => $PLAIN_SPEND } ),
            wire( 'pgpool-II', \%pgpool ),
            wire( 'cachethru', { keys => $BUYERS, read => $CACHED_SPEND }, @ALL_HITS ),
        ],
        goals => [],
    };
}

sub view_with_writes {
    my @load = (
        keys          => $BUYERS,
        write         => 'UPDATE orders SET total = total + 1 WHERE id = $1',
        write_percent => 1,
    );
    return {
        target => 6,
        title  => 'A view, 1% writes',
        about  => 'One request at a time, of which 1% update an order of a random
            user. A write drops one key from cachethru, and every query on orders
            from pgpool-II.',
        source => 'spend',
        unit   => 'requests/s',
        ways   => [
            wire( 'plain SQL', { @load, read => $PLAIN_SPEND } ),
            wire( 'pgpool-II', { @load, @PGPOOL, read => $PGPOOL_SPEND } ),
            wire(
                'cachethru', { @load, read => $CACHED_SPEND },
                before => \&warm_spend,
                expect => { hits => 0.95, misses => 0.005 }
            ),
        ],
        goals => [ faster( 'plain SQL', 5 ), faster( 'pgpool-II', 5 ) ],
    };
}

sub absent_keys {
    my $plain  = '((SELECT name FROM even_users WHERE id = k) IS NULL)';
    my $cached = '((cache_get(NULL::even_users, k)).name IS NULL)';
    return {
        target => 7,
        title  => 'Absent keys, per row',
        about  => 'The lookups of target 1, for 1M distinct odd keys in a copy of users
            that has only even ones.',
        source => 'even_users',
        unit   => 'ns/row',
        setup  => sub { sql($_) for split /;\n/, <<~'SQL' },
            CREATE TABLE even_users AS SELECT 2 * id AS id, name, email, karma, bio FROM users;
            ALTER TABLE even_users ADD PRIMARY KEY (id);
            CREATE TABLE keys_odd AS SELECT 2 * k - 1 AS k FROM keys_1m;
            VACUUM (FREEZE, ANALYZE) even_users, keys_odd;
            SELECT cache_create('even_users');
            SQL
        ways => [
            per_row( 'plain SQL', 'keys_odd', $plain ),
            per_row( 'cachethru', 'keys_odd', $cached, expect => { bloom_rejects => 0.985 } ),
            scan_alone('keys_odd'),
        ],
        goals => [ faster( 'plain SQL', 10 ) ],
    };
}

sub misses_and_bypasses {
    return {
        target => 8,
        title  => 'Miss; bypass',
        about  => 'The typed lookup per row, for 200k distinct keys: missing in a full
            cache of 5,000 entries, and with cachethru.enabled off.',
        source      => 'users',
        unit        => 'ns/row',
        max_entries => 5_000,
        setup       => sub { sql("SELECT count($CACHED_NAME) FROM keys_once") },
        ways        => [
            per_row( 'plain SQL', 'keys_once', $PLAIN_NAME ),
            per_row(
                'miss',       'keys_once',
                $CACHED_NAME, expect => { misses => 0.95, evictions => 0.95 }
            ),
            per_row(
                'bypass', 'keys_once', $CACHED_NAME,
                setting => 'cachethru.enabled = off',
                expect  => { bypasses => 1 }
            ),
            scan_alone('keys_once'),
        ],
        goals => [ costs( 'miss', 'plain SQL', 2 ), costs( 'bypass', 'plain SQL', 1.3 ) ],
    };
}

sub insert_users {
    my ($table) = @_;
    return sql("INSERT INTO $table SELECT * FROM users WHERE id <= $WRITTEN_ROWS");
}

# A checksum of the first rows of the cached twin, as $row gives them for k.
sub twin_digest {
    my ($row) = @_;
    return sql("SELECT sum(hashtext(($row)::text)) FROM generate_series(1, 5000::bigint) k");
}

sub read_cached_twin { return twin_digest(q{cache_get('cached', k)}) }

sub warm_cached_twin {
    read_cached_twin();
    my $before = counters('cached');
    read_cached_twin();
    my $after = counters('cached');
    die "the cached twin does not answer from its cache\n"
      if grep { $after->{$_} != $before->{$_} } qw(misses bypasses);
    return;
}

# Writes to twin tables.  The cached one has entries beforehand, which the
# writes must drop for its answer to be right.
sub writes {
    my (%writes) = @_;
    my $reset = sub {
        my ($table) = @_;
        sql("TRUNCATE $table");
        insert_users($table) if $writes{filled};
    };
    return {
        target => 9,
        source => 'cached',
        %writes{qw(title about unit)},
        ways => [
            $writes{way}->( 'uncached', before => sub { $reset->('uncached') } ),
            $writes{way}->(
                'cached',
                before => sub { $reset->('cached'); warm_cached_twin() },
                answer => \&read_cached_twin,
                oracle => sub { twin_digest('SELECT to_json(c) FROM cached c WHERE id = k') },
            ),
        ],
        goals => [ costs( 'cached', 'uncached', $writes{time} ) ],
    };
}

sub updates {
    return writes(
        title  => 'Single-row UPDATE',
        about  => 'By primary key, in twin tables of 100k users, one of them cached.',
        unit   => 'updates/s',
        time   => 1.03,
        filled => 1,
        way    => sub {
            my ( $table, @way ) = @_;
            my $update = "UPDATE $table SET karma = karma + 1 WHERE id = \$1";
            return wire( $table, { keys => $WRITTEN_ROWS, write => $update }, @way );
        },
    );
}

sub bulk_writes {
    my ( $command, $write ) = @_;
    return writes(
        title => "Bulk $command",
        about => '100k users in one statement, into empty twin tables with a primary key.',
        unit  => 'ns/row',
        time  => 1.15,
        way   => sub {
            my ( $table, @way ) = @_;
            return bulk( $table, $WRITTEN_ROWS, sub { $write->($table) }, @way );
        },
    );
}

sub workloads {
    my $copy_text = sql(<<~"SQL");
        SELECT string_agg(concat_ws(E'\\t', id, name, email, karma, bio), E'\\n')
        FROM users WHERE id <= $WRITTEN_ROWS
        SQL
    return (
        typed_hits( '10k', 10_000,    10 ),
        typed_hits( '1M',  1_000_000, 5 ),
        batches(),
        pipelined_rows(),
        pipelined_view(),
        view_without_writes(),
        view_with_writes(),
        absent_keys(),
        misses_and_bypasses(),
        updates(),
        bulk_writes( 'INSERT', \&insert_users ),
        bulk_writes( 'COPY',   sub { copy_in( $_[0], $copy_text ) } ),
    );
}

1;
