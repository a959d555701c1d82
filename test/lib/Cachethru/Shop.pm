package Cachethru::Shop;

# Servers that hold the application of shop.sql.

use strict;
use warnings;

use Exporter       qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Utils;
use Test::More;

use Cachethru qw(start_node sql);

our @EXPORT_OK = qw(start_shop open_shop definitions works $HEALTHY);
our $HEALTHY   = 'exact and hitting';

# Takes the arguments of start_node().  The caches are warm.  With this much
# memory, two keys hardly ever share a stamp.
sub start_shop {
	my @arguments = @_;
	my $node      = start_node(@arguments, q{search_path = 'public, shop'},
		'cachethru.memory = 256MB');

	open_shop($node);
	return $node;
}

sub open_shop {
	my ($node, $database) = @_;

	sql($node, slurp_file(dirname(__FILE__) . '/../shop.sql'), $database);
	return sql($node, 'CALL open_shop(bloom => true); SELECT health()',
		$database);
}

# Every label and trigger, and what the extension makes of them.
sub definitions {
	my ($node, $database) = @_;
	return sql($node, <<'SQL', $database);
SELECT * FROM traces();
SELECT d::text FROM cache_definitions d ORDER BY 1;
SELECT d::text FROM cache_dependencies d ORDER BY 1;
SQL
}

# Tests that every cache is exact and hits, also after a write to each table.
sub works {
	my ($node, $title, $database) = @_;
	return is(sql($node, 'CALL exercise()', $database), $HEALTHY, $title);
}

1;
