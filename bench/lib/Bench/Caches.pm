package Bench::Caches;

# What thousands of caches add to migrations, restores and a backend's memory.
# Each tenant has a schema, and each figure is beside that of the same work in
# a database with no cache.

use strict;
use warnings;

use Bench::Report qw(paragraph);
use DBI;
use Exporter qw(import);

our @EXPORT_OK = qw(report_caches);

my $DATABASE  = 'many_caches';
my $RECREATED = 200;
my $REPEATS   = 10;

# In these, {n} stands for a tenant's number.
my $VIEW = 'CREATE VIEW t{n}.spend AS SELECT id, sum(%s) AS total FROM %s GROUP BY id';
my $OWN_TABLE =
  'CREATE TABLE t{n}.orders (id int, total int); INSERT INTO t{n}.orders VALUES (1, 1)';
my $FUNCTION = q{CREATE FUNCTION t{n}.tax(int) RETURNS int LANGUAGE sql AS 'SELECT $1 + {n}'};
my $SHARED   = 'shared WHERE tenant = {n}';
my @LAYOUTS  = (
    {
        title   => 'A table for each tenant',
        beneath => $OWN_TABLE,
        view    => sprintf( $VIEW, 'total', 't{n}.orders' )
    },
    {
        title   => 'One table for all tenants',
        beneath => 'SELECT',
        view    => sprintf( $VIEW, 'total', $SHARED )
    },
    {
        title   => 'One table for all tenants, and an SQL function in text for each',
        beneath => $FUNCTION,
        view    => sprintf( $VIEW, 't{n}.tax(total)', $SHARED )
    },
);

my $connection;

sub open_database {
    my ($name) = @_;
    $connection->disconnect if $connection;
    $connection =
      DBI->connect( "dbi:Pg:dbname=$name", '', '', { RaiseError => 1, PrintError => 0 } );
    $connection->do('SET client_min_messages = error');
    return;
}

sub value_of {
    my ($query) = @_;
    return ( $connection->selectrow_array($query) )[0];
}

sub run_all {
    my @statements = @_;
    $connection->do($_) for @statements;
    return;
}

sub for_tenants {
    my ( $template, @tenants ) = @_;
    return map { $template =~ s/[{]n[}]/$_/gr } @tenants;
}

sub cpu_milliseconds {
    open my $file, '<', "/proc/$connection->{pg_pid}/schedstat" or die "schedstat: $!\n";
    my ($nanoseconds) = split q{ }, <$file>;
    close $file or die "schedstat: $!\n";
    return $nanoseconds / 1e6;
}

sub time_of {
    my @statements = @_;
    my $before     = cpu_milliseconds();
    run_all(@statements);
    return cpu_milliseconds() - $before;
}

sub mean_time_of {
    my @statements = @_;
    return time_of(@statements) / @statements;
}

sub create_tenants {
    my ( $layout, @tenants ) = @_;
    open_database('postgres');
    run_all( "DROP DATABASE IF EXISTS $DATABASE", "CREATE DATABASE $DATABASE OWNER bench" );
    open_database($DATABASE);
    run_all( 'CREATE EXTENSION cachethru', 'SET ROLE bench', <<~"SQL" );
        CREATE TABLE shared AS SELECT n AS tenant, 1 AS id, 1 AS total, 0 AS note
        FROM generate_series(1, $tenants[-1]) n;
        CREATE INDEX ON shared (tenant, id);
        CREATE TABLE other (id int);
        CREATE VIEW other_view AS SELECT 1 AS one;
        CREATE FUNCTION other() RETURNS int LANGUAGE sql AS 'SELECT 1'
        SQL
    run_all( for_tenants( "CREATE SCHEMA t{n}; $layout->{beneath}; $layout->{view}", @tenants ) );
    return;
}

# The measuring functions below return pairs of a title and a figure.
sub measure_creation {
    my @tenants = @_;
    my @creates = for_tenants( q{SELECT cache_create('t{n}.spend', key => 'id')}, @tenants );
    run_all( splice @creates, 0, -$REPEATS );
    return 'the last cache_create', mean_time_of(@creates);
}

sub measure_reads {
    my ( $is_cached, @tenants ) = @_;
    my $read =
      $is_cached ? 'SELECT cache_get(NULL::t{n}.spend, 1)' : 'SELECT * FROM t{n}.spend WHERE id = 1';
    my $make_and_drop = 'CREATE TEMP TABLE scratch (); DROP TABLE scratch';

    open_database($DATABASE);
    run_all($make_and_drop);
    return (
        'reading every view once' => time_of( for_tenants( $read, @tenants ) ),
        '... leaves, in MB'       =>
          value_of('SELECT sum(total_bytes) / 2 ^ 20 FROM pg_backend_memory_contexts'),
        '... then a temporary table' => mean_time_of( ($make_and_drop) x $REPEATS ),
    );
}

sub measure_views {
    my @figures;
    for my $view (qw(cache_definitions cache_dependencies cache_advice)) {
        open_database($DATABASE);
        push @figures, "first SELECT from $view" => time_of("SELECT count(*) FROM $view");
    }
    return @figures;
}

sub measure_migrations {
    my ( $layout, @tenants ) = @_;
    my @few      = grep { $_ <= $RECREATED } @tenants;
    my $repeated = sub { mean_time_of( (shift) x $REPEATS ) };

    open_database($DATABASE);
    run_all('SET ROLE bench');
    return (
        'replacing an unrelated function' =>
          $repeated->(q{CREATE OR REPLACE FUNCTION other() RETURNS int LANGUAGE sql AS 'SELECT 2'}),
        'altering it'                 => $repeated->('ALTER FUNCTION other() STABLE'),
        'replacing an unrelated view' =>
          $repeated->('CREATE OR REPLACE VIEW other_view AS SELECT 2 AS one'),
        'altering an unrelated table'          => $repeated->('ALTER TABLE other ALTER id TYPE int'),
        'renaming a column of the shared table' =>
          mean_time_of( map { "ALTER TABLE shared RENAME $_" } 'total TO due', 'due TO total' ),
        "dropping and creating $RECREATED views" =>
          time_of( 'BEGIN', for_tenants( "DROP VIEW t{n}.spend; $layout->{view}", @few ), 'COMMIT' ),
    );
}

# The labels are the only part of a restore that the library checks.
sub measure_restore {
    my $labels = $connection->selectcol_arrayref(<<~'SQL');
        SELECT format('SECURITY LABEL FOR cachethru ON VIEW %s IS %L', objoid::regclass, label)
        FROM pg_seclabel WHERE objsubid = 0
        SQL
    run_all( map { s/ IS '.*/ IS NULL/r } @$labels );
    return 'restoring the labels, as their owner' => time_of(@$labels);
}

sub measure_drops {
    my ( $is_cached, @tenants ) = @_;
    my @dropped = splice @tenants, -$REPEATS;
    my $drop    = q{SELECT cache_drop('t{n}.spend')};
    my @figures = $is_cached ? ( cache_drop => mean_time_of( for_tenants( $drop, @dropped ) ) ) : ();
    my $half    = join ', ', for_tenants( 't{n}', splice @tenants, 0, @tenants / 2 );

    push @figures, 'DROP SCHEMA CASCADE of half' => time_of("DROP SCHEMA $half CASCADE");
    run_all('RESET ROLE');
    return @figures, 'DROP EXTENSION, with the rest' => time_of('DROP EXTENSION cachethru');
}

sub measure_all {
    my ( $layout, $count, $is_cached ) = @_;
    my @tenants = 1 .. $count;

    create_tenants( $layout, @tenants );
    my @figures = (
        $is_cached ? measure_creation(@tenants) : (),
        measure_reads( $is_cached, @tenants ),
        $is_cached ? measure_views() : (),
        measure_migrations( $layout, @tenants ),
        $is_cached ? measure_restore() : (),
    );
    my $active = value_of(q{SELECT count(*) FROM cache_definitions WHERE state = 'active'});
    die "only $active of $count caches are active\n" if $is_cached && $active != $count;
    return @figures, measure_drops( $is_cached, @tenants );
}

sub report_layout {
    my ( $layout, @counts ) = @_;
    my ( @titles, @columns );

    for my $count (@counts) {
        my @cached = measure_all( $layout, $count, 1 );
        @titles = @cached[ grep { $_ % 2 == 0 } 0 .. $#cached ];
        push @columns, {@cached}, { measure_all( $layout, $count, 0 ) };
    }
    my $format = '   %-40s' . ' %11s' x @columns . "\n";
    print "\n$layout->{title}\n";
    printf $format, '', map { ( "$_ caches", 'no cache' ) } @counts;
    for my $title (@titles) {
        printf $format, $title,
          map { defined $_->{$title} ? sprintf '%.2f', $_->{$title} : '' } @columns;
    }
    return;
}

sub report_caches {
    paragraph( '', q{Many caches. Milliseconds of the backend's CPU time, unless it says MB.} );
    report_layout( $_, split q{ }, $ENV{CACHES} // '200 2000' ) for @LAYOUTS;
    open_database('postgres');
    run_all("DROP DATABASE $DATABASE");
    return;
}

1;
