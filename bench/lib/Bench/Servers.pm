package Bench::Servers;

# Talks to the servers that scripts/bench.sh started.

use strict;
use warnings;

use DBI;
use Exporter qw(import);

our @EXPORT_OK = qw(sql copy_in counters restart limit_entries await_filters fill_redis output_of);

# One connection lasts, so that no timed query pays for a cold backend.
my $connection;
my $entry_limit = 0;

sub connection {
    return $connection //=
      DBI->connect( 'dbi:Pg:host=127.0.0.1', 'bench', '', { RaiseError => 1, PrintError => 0 } );
}

# Returns the first value of the result.
sub sql {
    my ($query) = @_;
    my $statement = connection()->prepare($query);
    $statement->execute;
    return $statement->{NUM_OF_FIELDS} ? ( $statement->fetchrow_array )[0] : undef;
}

sub copy_in {
    my ( $table, $rows ) = @_;
    connection()->do("COPY $table FROM STDIN");
    connection()->pg_putcopydata($rows);
    connection()->pg_putcopyend;
    return;
}

sub counters {
    my ($source) = @_;
    return connection()
      ->selectrow_hashref( 'SELECT * FROM cache_stats WHERE source = ?::regclass', undef, $source );
}

sub output_of {
    my @command = @_;
    open my $pipe, '-|', @command or die "$command[0]: $!\n";
    my $output = do { local $/ = undef; <$pipe> };
    close $pipe or die "$command[0] failed\n";
    return $output;
}

# A build in the background would take a core from what is being timed.
sub await_filters {
    for ( 1 .. 1200 ) {
        return if sql(<<~'SQL');
            SELECT bool_and(bloom_ready) FROM cache_stats JOIN cache_definitions USING (source)
            WHERE bloom
            SQL
        sql('SELECT pg_sleep(0.1)');
    }
    die "the Bloom filters were not built\n";
}

# Restarts with this cachethru.max_entries; 0 is no limit.
sub restart {
    my ($limit) = @_;
    $entry_limit = $limit;
    undef $connection;
    output_of(
        qw(pg_ctl restart --log), "$ENV{TMPDIR}/server.log",
        '-o',                     "-c cachethru.max_entries=$limit"
    );
    return;
}

sub limit_entries {
    my ($limit) = @_;
    restart($limit) if $limit != $entry_limit;
    return;
}

# Stores the first users under their ids, as the JSON that PostgreSQL gives.
sub fill_redis {
    my ($count) = @_;
    my $commands = sql(<<~"SQL");
        SELECT string_agg(format(E'SET %s %L\\r\\n', id, to_json(u)), '')
        FROM users u WHERE id <= $count
        SQL
    open my $pipe, '|-', "redis-cli -h 127.0.0.1 -p $ENV{REDIS_PORT} --pipe >/dev/null"
      or die "redis-cli: $!\n";
    print {$pipe} $commands;
    close $pipe or die "could not fill Redis\n";
    return;
}

1;
