package Bench::Servers;

# Talks to the servers that scripts/bench.sh started.

use strict;
use warnings;

use DBI;
use Exporter qw(import);

our @EXPORT_OK = qw(sql run_file copy_in counters reconnect restart configure await_filters
  redis fill_redis output_of);

# One connection lasts, so that no timed query pays for a cold backend.
my $connection;
my $server_options = options();

sub connection {
    return $connection //=
      DBI->connect( 'dbi:Pg:host=127.0.0.1', 'bench', '', { RaiseError => 1, PrintError => 0 } );
}

sub reconnect {
    undef $connection;
    connection();
    return;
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

sub run_file {
    my ($path) = @_;
    output_of( qw(psql -X -q -v ON_ERROR_STOP=1 -U bench -f), $path );
    return;
}

# A build in the background would take a core from what is being timed.
sub await_filters {
    for ( 1 .. 12_000 ) {
        return if sql(<<~'SQL');
            SELECT bool_and(bloom_ready) FROM cache_stats JOIN cache_definitions USING (source)
            WHERE bloom
            SQL
        sql('SELECT pg_sleep(0.01)');
    }
    die "the Bloom filters were not built\n";
}

# Never empty, since pg_ctl would then keep the last ones.
sub options {
    my (%given) = @_;
    my %settings = ( max_entries => 0, %given );
    return join ' ', map { "-c cachethru.$_=$settings{$_}" } sort keys %settings;
}

# Restarts with these cachethru settings in place of those of postgresql.conf.
sub restart {
    my (%settings) = @_;
    $server_options = options(%settings);
    undef $connection;
    output_of( qw(pg_ctl restart --log), "$ENV{TMPDIR}/server.log", '-o', $server_options );
    return;
}

# The same, unless the server has them already.
sub configure {
    my (%settings) = @_;
    restart(%settings) if options(%settings) ne $server_options;
    return;
}

sub redis {
    my @command = @_;
    return output_of( qw(redis-cli -h 127.0.0.1 -p), $ENV{REDIS_PORT}, @command );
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
