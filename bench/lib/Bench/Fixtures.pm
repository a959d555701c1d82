package Bench::Fixtures;

# Tables that only some workloads need.  Each is made when first asked for.

use strict;
use warnings;

use Bench::Servers qw(sql);
use Exporter       qw(import);

our @EXPORT_OK = qw(once table rows_like_users user_table transparent_twins);

my %done;

sub once {
    my @statements = @_;
    return if $done{"@statements"}++;
    sql($_) for @statements;
    return;
}

# Makes a table from a query, runs further statements, and returns its name.
sub table {
    my ( $name, $query, @statements ) = @_;
    once( "CREATE TABLE $name AS $query", @statements, "VACUUM (FREEZE, ANALYZE) $name" );
    return $name;
}

# A query for rows of the shape of users.  %with replaces the expression of i
# that gives "id" or "bio".
sub rows_like_users {
    my ( $count, %with ) = @_;
    my %column = ( id => 'i', bio => 'left(md5(i::text), 28)', %with );
    return <<~"SQL";
        SELECT $column{id} AS id, 'User ' || i AS name, 'user' || i || '\@example.com' AS email,
            (i % 1000)::int AS karma, $column{bio} AS bio
        FROM generate_series(1, ${count}::bigint) i
        SQL
}

# A table of such rows.  $with{cache} adds to the arguments of cache_create; if
# it is undef, there is no cache.
sub user_table {
    my ( $name, $count, %with ) = @_;
    %with = ( key => 'id', cache => '', %with );
    table(
        $name,
        rows_like_users( $count, %with ),
        "ALTER TABLE $name ADD PRIMARY KEY ($with{key})"
    );
    once("SELECT cache_create('$name'$with{cache})") if defined $with{cache};
    return $name;
}

# twin_COUNT has a transparent cache, and plain_twin_COUNT has none.
sub transparent_twins {
    my ($count) = @_;
    user_table( "twin_$count",       $count, cache => ', transparent => true' );
    user_table( "plain_twin_$count", $count, cache => undef );
    return;
}

1;
