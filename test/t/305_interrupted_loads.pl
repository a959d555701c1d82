# Wherever a load is cut short, it leaves no lock, waiter or memory behind.

use strict;
use warnings;

use Cachethru qw(start_node sql counter session wait_until);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_node('interrupted', 'deadlock_timeout = 1h');

sql($node, <<'SQL');
CREATE TABLE parts (id int PRIMARY KEY, body text);
CREATE TABLE items (id int PRIMARY KEY, part int, copies int);
INSERT INTO parts SELECT id, md5(id::text) FROM generate_series(1, 3000) id;
INSERT INTO items SELECT id, 3001 - id, id / 100 FROM parts;
CREATE VIEW pages AS
	SELECT i.id, repeat(body, copies) FROM items i JOIN parts p ON p.id = part;
SELECT cache_create('pages', key => 'id'), cache_create('parts', bloom => false);
CREATE FUNCTION all_keys() RETURNS int[] RETURN ARRAY(SELECT generate_series(1, 3000));
CREATE FUNCTION own_memory() RETURNS numeric
	RETURN (SELECT sum(used_bytes) FROM pg_backend_memory_contexts);
SQL

my $FORGET = q{SELECT FROM cache_invalidate('pages') a, cache_invalidate('parts') b};
my $LOAD   = q{SELECT FROM cache_get_many('pages', all_keys()) a,
	cache_warm('parts') b};
my $LOCKS = q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'};

# A load that still seemed to be running would make the lookups time out.
sub is_clean {
	my ($title) = @_;

	is( sql($node, "$LOCKS; SELECT count(*) FROM cache_progress;
			SELECT used_bytes - (SELECT sum(bytes) FROM cache_stats) FROM cache_memory"),
		"0\n0\n0",
		"$title: nothing is left in shared memory");
	for my $source (qw(pages parts)) {
		my $compare = "SELECT count(*) FILTER (WHERE outcome = 'hit'),
			bool_and(value::text = to_json(s)::text)
			FROM $source s, cache_explain('$source', id);";
		like(sql($node, "SET statement_timeout = '100s'; $compare $compare"),
			qr/\A\d+\|t\n3000\|t\z/, "$title: $source is exact, and hits");
	}
	return sql($node, 'UPDATE parts SET body = md5(body)');
}

my ($loader, $waiter, $gate) = map { session($node) } 1 .. 3;

# The loader's transaction stays open, so only the savepoint can free the key.
$gate->run('BEGIN; ALTER INDEX parts_pkey SET TABLESPACE pg_default');
$loader->run('BEGIN; SAVEPOINT s');
$loader->start(q{SELECT cache_get('parts', 1)});
wait_until($node, 'SELECT count(*) = 1 FROM pg_locks WHERE NOT granted');
$waiter->start(q{SELECT outcome FROM cache_explain('parts', 1)});
wait_until($node,
	q{SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = }
	  . $waiter->pid);
sql($node, 'SELECT pg_cancel_backend(' . $loader->pid . ')');
is($loader->result, 'ERROR:  57014', 'a load under a savepoint is cancelled');
$loader->run('ROLLBACK TO s');
$gate->run('ROLLBACK');
is($waiter->result, 'miss', 'its waiter takes over');
is($loader->run(q{SELECT outcome FROM cache_explain('parts', 1); COMMIT}),
	'hit', 'and the first transaction goes on');
is_clean('cancel');

# Raises a limit step by step until a load gets through.  Returns the errors.
sub sweep {
	my ($limit, $load_within) = @_;
	my %errors;

	for (1 .. 200) {
		$gate->run($FORGET);
		my ($error) = $load_within->(int $limit) =~ /(ERROR.*)/ or last;
		$errors{$error}++;
		$limit *= 1.15;
	}
	return join ', ', sort keys %errors;
}

# A timeout that fires as its statement ends is reported by the next one.
sub load_within_time {
	my ($milliseconds) = @_;
	return $loader->run(
		"SET LOCAL statement_timeout = $milliseconds \\; $LOAD; SELECT");
}

# The first sweep fills the backend's own caches.
my @sizes;
for (1, 2) {
	is(sweep(1, \&load_within_time), 'ERROR:  57014', 'loads time out');
	push @sizes, $loader->run("$FORGET; $LOAD; SELECT own_memory()") =~ /(\d+)\z/;
}
cmp_ok($sizes[1] - $sizes[0], '<', 100_000, 'the backend does not grow');
is_clean('statement_timeout');

for my $delay (map { $_ / 200 } 0 .. 9) {
	my $victim = session($node);

	$victim->start("DO \$\$ BEGIN LOOP
		EXECUTE \$q\$$FORGET\$q\$; COMMIT; EXECUTE \$q\$$LOAD\$q\$; COMMIT;
		END LOOP; END \$\$");
	wait_until($node, "SELECT query LIKE 'DO%' FROM pg_stat_activity WHERE pid = " . $victim->pid);
	$gate->run("SELECT pg_sleep($delay), pg_terminate_backend(${\ $victim->pid}, 100000)");
	$victim->quit;
}
is_clean('terminate');

# Makes malloc fail in a new backend, once that has grown by so many kB.
sub load_within_memory {
	my ($kilobytes) = @_;
	my $victim      = session($node);
	my $pid         = $victim->pid;
	my ($size)      = slurp_file("/proc/$pid/status") =~ /VmData:\s*(\d+)/;
	my $limit       = 1024 * ($size + $kilobytes);

	system_or_bail('prlimit', "--pid=$pid", "--data=$limit:");
	my $output = $victim->run($LOAD);
	system_or_bail('prlimit', "--pid=$pid", '--data=unlimited:');
	my $again = $victim->run("$LOCKS; $LOAD; SELECT count(*) FROM cache_verify('pages')");
	die "after running out of memory: $again\n" if $again !~ /\A0\n+0\z/;
	$victim->quit;
	return $output;
}

SKIP: {
	skip 'a sanitizer ends the process when malloc fails', 4
	  if slurp_file('/proc/' . $loader->pid . '/maps') =~ /asan/;
	is(sweep(100, \&load_within_memory), 'ERROR:  53200', 'loads run out of memory');
	is_clean('out of memory');
}
cmp_ok(counter($node, 'pages', 'load_errors'), '>', 0, 'failed loads are counted');

$_->quit for $loader, $waiter, $gate;
done_testing();
