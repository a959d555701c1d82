package Cachethru::Source;

# A server with a view, "source", that a test can count, stall and break.  Its
# columns are id (1 to 1000), value, and load, which repeats the id.

use strict;
use warnings;

use Cachethru qw(start_node sql session wait_until pgbench log_count);

# The function's label is untrue, so that an exact cache can take it.  A load with
# a side effect is not stored, so it reports to the server's log, and stalls by
# reading a table that is locked.  Keys 1 to 20 have such a table.
my $SCHEMA = <<'SQL';
CREATE TABLE data AS SELECT id, 'old' AS value FROM generate_series(1, 1000) id;
ALTER TABLE data ADD PRIMARY KEY (id);
CREATE TABLE trouble (code text);
SELECT format('CREATE TABLE gate_%s (); GRANT SELECT ON gate_%1$s TO PUBLIC', id)
FROM generate_series(1, 20) id \gexec
CREATE FUNCTION visit(id int) RETURNS bigint IMMUTABLE LANGUAGE plpgsql
SET search_path = public AS $$
DECLARE
	code text := (SELECT code FROM trouble);
BEGIN
	RAISE LOG 'loading key %', id;
	IF id <= 20 AND current_setting('test.passes', true) IS NULL THEN
		EXECUTE 'TABLE gate_' || id;
	END IF;
	IF code IS NOT NULL THEN
		RAISE 'the source is down' USING ERRCODE = code;
	END IF;
	RETURN id;
END
$$;
CREATE VIEW source AS SELECT id, value, visit(id) AS load FROM data;
SQL

my $STALLED = q{pg_locks WHERE mode = 'AccessShareLock' AND NOT granted};

# Takes the arguments of start_node().
sub new {
	my ($class, @arguments) = @_;
	my $node = start_node(@arguments, 'deadlock_timeout = 1h',
		'max_connections = 50');

	sql($node, $SCHEMA);
	return bless { node => $node, log_start => 0, locks => {} }, $class;
}

sub node {
	my ($self) = @_;
	return $self->{node};
}

# Starts afresh, with a cache that has these options.
sub define {
	my ($self, $options) = @_;

	sql($self->{node}, <<"SQL");
DELETE FROM trouble;
UPDATE data SET value = 'old';
SELECT cache_create('source', key => 'id', trust_immutable => true, $options);
SELECT cache_stats_reset('source');
SQL
	$self->{log_start} = -s $self->{node}->logfile;
	return;
}

# How many loads have begun, of one key or of all.
sub loads {
	my ($self, $key) = @_;

	$key //= '\d+';
	return log_count($self->{node}, qr/LOG: +loading key $key$/m,
		$self->{log_start});
}

# Makes loads raise this SQLSTATE, or with none succeed again.
sub fail_with {
	my ($self, $code) = @_;
	return sql($self->{node},
		$code ? "INSERT INTO trouble VALUES ('$code')" : 'DELETE FROM trouble');
}

# A session whose loads neither stall nor wait.
sub gate {
	my ($self) = @_;
	return $self->{gate} //= do {
		my $gate = session($self->{node});
		$gate->run('SET cachethru.wait_timeout = 0; SET test.passes = on');
		$gate;
	};
}

# Loads of this key will stall, after they have taken their snapshot.
sub stall {
	my ($self, $key) = @_;
	return ($self->{locks}{$key} //= session($self->{node}))
	  ->run("BEGIN; LOCK gate_$key");
}

# Waits until a load has stalled, and returns its pid.
sub stalled {
	my ($self) = @_;
	wait_until($self->{node}, "SELECT count(*) = 1 FROM $STALLED");
	return sql($self->{node}, "SELECT pid FROM $STALLED");
}

# Returns when the stalled load has ended.  The next one will stall too.
sub let_through {
	my ($self, $key) = @_;
	return $self->{locks}{$key}->run("ROLLBACK AND CHAIN; LOCK gate_$key");
}

sub resume {
	my ($self) = @_;
	my @locks = values %{ $self->{locks} };

	$_->run('ROLLBACK') for @locks;
	$_->quit for @locks, delete $self->{gate} // ();
	$self->{locks} = {};
	return;
}

# A query for a lookup's outcome and value, as in 'hit|old'.
sub query {
	my (undef, $key) = @_;
	return "SELECT outcome, value->>'value' FROM cache_explain('source', $key)";
}

sub look {
	my ($self, $key) = @_;
	return sql($self->{node}, $self->query($key));
}

# Reads a key until the condition holds of its row from cache_explain().
sub read_until {
	my ($self, $key, $condition) = @_;
	return wait_until($self->{node},
		"SELECT $condition FROM cache_explain('source', $key)");
}

# Reads a key until it has had enough hits to be hot.
sub heat {
	my ($self, $key, $source) = @_;
	$source //= 'source';
	return wait_until($self->{node}, <<"SQL");
SELECT count(*) FILTER (WHERE outcome = 'hit') >= 4
FROM unnest(array_fill($key, '{5}')) id, cache_explain('$source', id)
SQL
}

# Returns when whatever was loaded before the call is older than this.
sub age {
	my ($self, $interval) = @_;
	return sql($self->{node}, "SELECT pg_sleep_for('$interval')");
}

# 32 connections read a key.  Returns '' if each always got a row.
sub crowd {
	my ($self, $source, $key, $length) = @_;
	return pgbench(
		$self->{node},
		[ '--client=32', $length ],
		[   1,
			"SELECT 1 / count(cache_get('$source', $key));\n\\sleep 10 ms"
		]);
}

1;
