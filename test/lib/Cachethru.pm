package Cachethru;

# What the TAP tests share.  A $database argument defaults to postgres.

use strict;
use warnings;

use Exporter qw(import);
use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;

use Cachethru::Session;

our @EXPORT_OK = qw(start_node sql sqlstate counter lookup session wait_until
  wait_for_readers pgbench log_count);

# start_node($name, @settings): a running server that preloads the library and
# has the extension.  Each setting is a line of postgresql.conf.  Standbys and
# subscribers can follow it.
sub start_node {
	my ($name, @settings) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init(
		allows_streaming => 1,
		extra => [ '--encoding=UTF8', '--no-locale' ]);
	$node->append_conf(
		'postgresql.conf',
		join "\n",
		'shared_preload_libraries = cachethru',
		'cachethru.memory = 64MB',
		'shared_buffers = 32MB',
		'max_connections = 30',
		'autovacuum = off',
		'log_statement = none',
		@settings);
	$node->start;
	sql($node, 'CREATE EXTENSION cachethru');
	return $node;
}

# Runs statements on a new connection, and returns their output.
sub sql {
	my ($node, $statements, $database) = @_;
	return $node->safe_psql($database // 'postgres', $statements);
}

# The SQLSTATE of the first statement that fails, or 00000.
sub sqlstate {
	my ($node, $statements, $database) = @_;
	my (undef, undef, $errors) = $node->psql($database // 'postgres',
		"\\set VERBOSITY sqlstate\n$statements");
	return $errors =~ /ERROR: +(\w{5})/ ? $1 : '00000';
}

# counter($node, 'users', 'hits + negative_hits'): an expression over the
# source's row of cache_stats.
sub counter {
	my ($node, $source, $expression, $database) = @_;
	return sql($node,
		"SELECT $expression FROM cache_stats WHERE source = '$source'::regclass",
		$database);
}

# lookup($node, q{'users', 1}): a lookup's outcome and value, as in
# 'hit|{"id":1}' or 'negative_hit|'.
sub lookup {
	my ($node, $arguments, $database) = @_;
	return sql($node, "SELECT outcome, value FROM cache_explain($arguments)",
		$database);
}

# A connection that stays open: see Cachethru::Session.
sub session {
	my ($node, $database) = @_;
	return Cachethru::Session->new($node->connstr($database // 'postgres'));
}

# Polls until the query returns true, and dies if it never does.
sub wait_until {
	my ($node, $query, $database) = @_;
	$node->poll_query_until($database // 'postgres', $query)
	  or die "timed out waiting for: $query\n";
	return;
}

# Returns once that many connections are held up in a load by this wait event,
# and that many are waiting for another's load.
sub wait_for_readers {
	my ($node, $event, $loading, $waiting) = @_;
	return wait_until($node, <<"SQL");
SELECT count(*) FILTER (WHERE wait_event = '$event') = $loading
	AND count(*) FILTER (WHERE wait_event_type = 'Extension') = $waiting
FROM pg_stat_activity WHERE backend_type = 'client backend'
SQL
}

# How often the server's log matches a pattern, from this offset on.
sub log_count {
	my ($node, $pattern, $offset) = @_;
	return scalar(() = slurp_file($node->logfile, $offset) =~ /$pattern/g);
}

# pgbench($node, \@options, [$weight, $script], ...): runs the scripts, and
# returns the error output if a client failed, otherwise ''.
sub pgbench {
	my ($node, $options, @scripts) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir();
	my ($output, $errors, @files);

	for my $i (0 .. $#scripts) {
		my ($weight, $script) = @{ $scripts[$i] };
		append_to_file("$folder/$i.sql", $script);
		push @files, "--file=$folder/$i.sql\@$weight";
	}
	my @command =
	  ('pgbench', '--no-vacuum', @$options, @files, $node->connstr('postgres'));
	return IPC::Run::run(\@command, '>', \$output, '2>', \$errors)
	  ? ''
	  : "pgbench failed: $errors";
}

1;
