# soak.pl SECONDS SEED LOG: readers, writers, DDL, cancels and restarts against
# the server in PGDATA, which has run setup.sql and logs to LOG.  The seed fixes
# each process's choices, but not how the processes interleave.
#
# A lookup is a prepared statement, a PL/pgSQL function or an unprepared query.
# Its answer is compared with that of a later, unprepared plain SELECT, if the
# two had the same snapshot.  A lookup that waits for TRUNCATE or a rewrite
# shares its snapshot with no other statement, so sources of their own, whose
# rows follow a rule, test that.

use strict;
use warnings;

use DBI;
use List::Util  qw(sum0 uniq);
use Time::HiRes qw(sleep time);

my ($duration, $seed, $log) = @ARGV;
my $deadline = time + $duration;

# Of all lookups in each cache, with those that must bypass counted in.
my $MIN_HIT_SHARE = 0.3;

my %ROWS =
  (users => 5000, orders => 8000, teams => 500, regions => 50, rates => 3);
my %PARENT = (orders => 'users', users => 'teams', teams => 'regions');
my @REPLACED = qw(stock shelves offers);
my @COUNTERS = qw(hits negative_hits bloom_rejects misses bypasses evictions);

# Serialization failure, deadlock, duplicate key, too many columns, lock not
# available, and our own cancels.
my $EXPECTED_ERROR = qr/^(?:40001|40P01|23505|54011|55P03|57014 .*user request)/;
my $BAD_LOG_LINE =
  qr/TRAP:|PANIC:|WARNING:|terminated by signal (?!9:)|exited with exit code (?!1$)/;

# The backend to cancel has just left, or the machine is busy.
my $HARMLESS_WARNING = qr/is not a PostgreSQL|could not send signal|took too long/;

my ($db, $name, $reports, @sources, @editions);

sub pick {
	my @choices = @_;
	return $choices[ rand @choices ];
}

# Mostly low numbers, so that readers and writers meet; a few past the end.
sub skewed {
	my ($table, $count, $skew) = @_;
	my $range = $ROWS{$table} * 1.1;
	return map { 1 + int $range * rand()**$skew } 1 .. $count;
}

# Tells the parent to add to a total.
sub count {
	my ($what, $amount) = @_;
	return syswrite $reports, "$what\t" . ($amount // 1) . "\n";
}

sub fail {
	my ($kind, $details) = @_;
	print STDERR "$kind in $name: $details\n";
	return count($kind);
}

sub connect_server {
	my $give_up = time + 120;

	until ($db = DBI->connect('dbi:Pg:', '', '', { PrintError => 0 })) {
		die "cannot connect: $DBI::errstr\n" if time > $give_up;
		sleep 0.05;
	}
	@$db{qw(RaiseError PrintWarn Warn)} = (1, 0, 0);
	return;
}

sub disconnect_server {
	$db->disconnect;
	undef $db;
	return;
}

# Runs code, and returns false after an error.
sub attempt {
	my ($code) = @_;

	connect_server() unless $db;
	return 1 if eval { $code->(); 1 };

	my $error = $db->state . " $@";
	my $is_connected = eval { $db->do('ROLLBACK') if $db->ping > 1; $db->ping };
	disconnect_server() unless $is_connected;
	fail('errors', $error)
	  if ($is_connected || $error =~ /^\w+ .*failed: ERROR:/)
	  && $error !~ $EXPECTED_ERROR;
	return 0;
}

# A query, and a PL/pgSQL function that returns its one value.
sub define_read {
	my ($function, $type, $expression) = @_;

	$db->do("CREATE FUNCTION $function($type) RETURNS text LANGUAGE plpgsql
		AS \$\$BEGIN RETURN $expression; END\$\$");
	return { expression => $expression, function => $function };
}

sub bind_keys {
	my ($query, $keys) = @_;
	return $query =~ s/\$1/'$keys'/gr;
}

sub run_prepared {
	my ($query, $keys) = @_;
	return $db->selectrow_array($db->prepare_cached($query, {}, 3), {}, $keys);
}

# Returns the value, and the statement that gave it.
sub run_read {
	my ($read, $keys) = @_;
	my $query = pick(("SELECT $read->{expression}") x 2, "SELECT $read->{function}(\$1)");
	my $is_prepared = rand() < 0.8;
	my ($value) = $is_prepared
	  ? run_prepared($query, $keys) : $db->selectrow_array(bind_keys($query, $keys));

	return $value, ($is_prepared ? 'prepared: ' : '') . bind_keys($query, $keys);
}

# An expression for the statement's snapshot and a query's values, a line each.
sub as_lines {
	my ($query) = @_;
	return "concat(pg_current_snapshot(), E'\\n',
		(SELECT string_agg(x, E'\\n' ORDER BY x) FROM ($query) q (x)))";
}

# The ways to read the keys in $1 from a source, each with its plain query.  A
# key bound by "k + 0" is never cached.
sub define_ways {
	my ($source, $key, $is_unique, $is_transparent) = @_;
	my $where = "FROM $source r WHERE $key =";
	my $each = 'FROM unnest($1::int[]) k';
	my $rows = "LATERAL (SELECT * $where k + 0 OFFSET 0) r";
	my %queries = (
		rows => [ "SELECT k || r::text $each, cache_rows(NULL::$source, k) r",
			"SELECT k || r::text $each, $rows" ],
		many => [ "SELECT r::text FROM cache_get_many(NULL::$source, \$1::int[]) r",
			"SELECT r::text $each, $rows" ]);
	my %ways;

	@queries{qw(select_many select_one)} = (
		[ "SELECT r::text $where ANY (\$1::int[])", "SELECT r::text $each, $rows" ],
		[ "SELECT r::text $where \$1::int", "SELECT r::text FROM unnest(ARRAY[\$1::int]) k, $rows" ]
	) if $is_transparent;
	@queries{qw(json row)} = (
		[ "SELECT k || cache_get('$source', k)::text $each",
			"SELECT k || (SELECT to_json(r) $where k + 0)::text $each" ],
		[ "SELECT k || cache_get(NULL::$source, k)::text $each",
			"SELECT k || (SELECT r $where k + 0)::text $each" ]
	) if $is_unique;

	for my $way (keys %queries) {
		my ($cached, $plain) = map { as_lines($_) } @{ $queries{$way} };
		my $type = $way eq 'select_one' ? 'int' : 'int[]';

		$ways{$way} = { %{ define_read("${source}_$way", $type, $cached) }, plain => $plain };
	}
	return \%ways;
}

sub count_cache_scans {
	my ($expression, $keys) = @_;
	return scalar grep { /Custom Scan/ }
	  @{ $db->selectcol_arrayref(bind_keys("EXPLAIN SELECT $expression", $keys)) };
}

# Only the cached side of a plain SELECT may go through the cache.
sub check_plans {
	my ($read, $keys, $is_select) = @_;

	fail('errors', "the plain side is cached: $read->{plain}")
	  if count_cache_scans($read->{plain}, $keys);
	return unless $is_select;
	count('transparent plans', count_cache_scans($read->{expression}, $keys));
	return count('plans');
}

# Returns whether the two answers had the same snapshot, and so were compared.
sub compare {
	my ($cached, $plain, $statement) = @_;
	my ($cached_snapshot, $plain_snapshot) = map { /^(.*)/ } $cached, $plain;

	return 0 if $cached_snapshot ne $plain_snapshot;
	return 1 if $cached eq $plain;

	my %surplus;
	$surplus{$_}++ for split /\n/, $cached;
	$surplus{$_}-- for split /\n/, $plain;
	my @lines = map { ($surplus{$_} > 0 ? 'cached: ' : 'plain:  ') . substr $_, 0, 200 }
	  grep { $surplus{$_} } sort keys %surplus;
	fail('differences', join "\n", substr($statement, 0, 1000), splice @lines, 0, 6);
	return 1;
}

# Compares up to this many keys.
sub check {
	my ($most_keys, $may_see_twins) = @_;
	my $source = pick(@sources);
	my @ways = (qw(rows many select_many select_one), $may_see_twins ? () : (qw(json row)) x 3);
	my $way = pick(grep { $source->{$_} } @ways);
	my $read = $source->{$way};
	my $is_select = $way =~ /^select/;
	my @keys = skewed('users', 1 + rand $most_keys, 12);

	@keys = (uniq @keys)[ 0 .. ($way eq 'select_one' ? 0 : 9) ] if $is_select;
	@keys = grep { defined } @keys;

	my $keys = $way eq 'select_one' ? $keys[0] : '{' . join(',', @keys) . '}';
	my ($cached, $statement) = run_read($read, $keys);
	my ($plain) = $db->selectrow_array(bind_keys("SELECT $read->{plain}", $keys));

	if (compare($cached, $plain, $statement)) {
		count('comparisons of two statements');
	}
	elsif ($read->{plain} !~ /FROM personal/) {
		# In READ COMMITTED, only one statement is sure to have one snapshot.  But
		# not for what is folded into its plan, which is made under an earlier one.
		$statement = bind_keys("SELECT $read->{expression}, $read->{plain}", $keys);
		compare($db->selectrow_array($statement), $statement);
	}
	check_plans($read, $keys, $is_select) if rand() < ($is_select ? 0.2 : 0.01);
	return count($is_select ? 'keys of plain SELECTs' : 'lookups', scalar @keys);
}

sub begin {
	my $level = pick(('READ COMMITTED') x 12, ('REPEATABLE READ') x 7, 'SERIALIZABLE');

	$db->do("BEGIN ISOLATION LEVEL $level");
	return $level;
}

# Three users of one pooled connection.
sub switch_user {
	my ($role, $tenant, $zone) =
	  @{ pick([qw(ada 1 Asia/Tokyo)], [qw(ada 2 Asia/Tokyo)], [qw(beatrix 1 America/Lima)]) };

	$db->do("SET LOCAL ROLE $role; SET LOCAL app.tenant = $tenant; SET LOCAL TimeZone = '$zone'");
	return count('changes of role and settings');
}

sub reader {
	begin();
	for (0 .. rand 6) {
		switch_user() if rand() < 0.3;
		check(pick(3, 300, 1500));
		sleep rand 0.1 if rand() < 0.01;    # lets the snapshot grow old
	}
	return $db->do('COMMIT');
}

sub write_rows {
	my $table = rand() < 0.01 ? 'rates' : pick(qw(users orders) x 4, qw(teams regions));
	my ($id, $other) = skewed($table, 2, $table eq 'orders' ? 2 : 4);
	my %row = (value => int rand 1e6);

	# Writers of different rows then meet on one key, with no lock to order them.
	($row{parent}) = skewed($PARENT{$table}, 1, 6) if $PARENT{$table};
	$row{bio} = "bio($row{value})" if $table eq 'users';

	my @columns = sort keys %row;
	my $column = pick(@columns);
	my $upsert = sprintf 'INSERT INTO %s (id, %s) VALUES (%d, %s)
		ON CONFLICT (id) DO UPDATE SET %s = excluded.%s',
	  $table, join(',', @columns), $id, join(',', @row{@columns}), $column, $column;

	return $db->do("UPDATE $table SET value = value + 1") if rand() < 0.001;
	return $db->do(
		pick(($upsert) x 6,
			"DELETE FROM $table WHERE id = $id",
			"UPDATE $table SET id = $other WHERE id = $id
				AND NOT EXISTS (SELECT FROM $table WHERE id = $other)"));
}

# A prepared transaction waits for its process's next turn, across restarts too.
sub finish_prepared {
	return unless $db->selectrow_array("SELECT 1 FROM pg_prepared_xacts WHERE gid = '$name'");
	$db->do(pick(qw(COMMIT COMMIT ROLLBACK)) . " PREPARED '$name'");
	return count('prepared transactions');
}

sub end_write {
	return $db->do(pick(('COMMIT') x 4, 'ROLLBACK', ("PREPARE TRANSACTION '$name'") x 2));
}

sub writer {
	sleep rand pick(0.02, 0.02, 0.1);
	finish_prepared();

	# An old snapshot shows a row that others deleted beside ours with its key.
	my $may_see_twins = begin() ne 'READ COMMITTED';

	for (0 .. rand 3) {
		my $is_nested = rand() < 0.3;

		$db->do('SAVEPOINT s') if $is_nested;
		write_rows();
		$db->do(pick('RELEASE s', 'ROLLBACK TO s')) if $is_nested;
		check(30, $may_see_twins) if rand() < 0.3;
	}
	end_write();
	return count('writing transactions');
}

# Steps that must all be done, each in a transaction of its own.
my @pending_ddl;

sub choose_ddl {
	my $table = pick(sort keys %ROWS);
	my $view = pick(qw(spend profile taxed));
	my $source = pick(qw(users orders personal), $view);
	my $version = int rand 1000;
	my $disable = "ALTER TABLE $table DISABLE TRIGGER ALL";
	my $enable = "ALTER TABLE $table ENABLE TRIGGER ALL";

	return @{
		pick([ "TRUNCATE $table", "CALL fill('$table')" ],
			[ "TRUNCATE $table; CALL fill('$table')" ],
			[   "ALTER TABLE $table ADD IF NOT EXISTS extra int DEFAULT $version",
				"ALTER TABLE $table DROP IF EXISTS extra"
			],
			[ "CALL define_view('$view', $version)" ],
			[ "CALL define_cache('$source')" ],
			[ $disable, $enable ],
			[ "$disable; UPDATE $table SET value = $version WHERE id < 9; $enable" ]) };
}

sub migrator {
	sleep rand 0.03;
	finish_prepared();
	sleep rand(@pending_ddl ? 0.3 : 1.5);
	@pending_ddl = choose_ddl() unless @pending_ddl;

	# A rehearsal, which may be rolled back or prepared.
	if (rand() < 0.3) {
		$db->do($_) for 'BEGIN', @pending_ddl;
		check(30);
		return end_write();
	}
	$db->do($pending_ddl[0]);
	shift @pending_ddl;
	return count('DDL statements');
}

# The ways to read the edition and label of the key in $1.
sub define_edition_reads {
	my ($source) = @_;
	my $select = q{SELECT edition::int || ' ' || label FROM};
	my %expressions = (
		json => "cache_get('$source', \$1::int)::text",
		row => "($select (SELECT (cache_get(NULL::$source, \$1::int)).*) r)",
		rows => "($select cache_rows(NULL::$source, \$1::int))",
		many => "($select cache_get_many(NULL::$source, ARRAY[\$1::int]))",
		select => "($select $source WHERE id = \$1::int)");

	return map { +{ %{ define_read("${source}_$_", 'int', $expressions{$_}) }, source => $source } }
	  sort keys %expressions;
}

# PostgreSQL's parser finds a row type without a lock, and fails if a DROP then
# commits.  No hook runs that early, so such a lookup gets a second try.
sub run_beside_drop {
	my ($read, $id) = @_;
	return run_read($read, $id) unless $read->{expression} =~ /NULL::offers/;

	my @result = eval { run_read($read, $id) };
	return @result if @result;
	return run_read($read, $id)
	  if $@ =~ /could not open relation with OID|cache lookup failed for type/;
	die "$@\n";
}

# For each source, the edition that this process last saw with a plain SELECT.
my %known_edition;

# A lookup finds its row, in an edition from between two plain SELECTs.  It has
# a transaction of its own, and so holds no lock beforehand.
sub edition_reader {
	my ($read, $id) = (pick(@editions), pick(1 .. 4));
	my ($value, $statement) = run_beside_drop($read, $id);
	my $oldest = $known_edition{ $read->{source} } // 1;
	my ($newest) = $db->selectrow_array("SELECT max(edition::int) FROM $read->{source}");
	my ($edition) = ($value // '') =~ /(\d+)(?: |"?,"label":")item $id\b/;

	fail('differences', "$statement\ncached: " . ($value // 'no row') . "\nplain:  editions $oldest to $newest")
	  if !$edition || $edition < $oldest || $edition > $newest;
	$known_edition{ $read->{source} } = $newest;
	count('lookups in replaced sources');
	return sleep rand 0.005;
}

sub choose_replacement {
	my ($edition) = @_;
	my $rows = "SELECT * FROM edition($edition)";
	my $type = pick(qw(int bigint numeric text));

	return pick(
		"TRUNCATE stock; INSERT INTO stock $rows",
		"TRUNCATE shelves; INSERT INTO shelves $rows",
		"TRUNCATE shelves_low; UPDATE shelves_high SET edition = $edition;
			INSERT INTO shelves_low $rows WHERE id < 3",
		"ALTER TABLE stock ALTER edition TYPE $type USING $edition",
		"DROP TABLE IF EXISTS old_stock; ALTER TABLE stock RENAME TO old_stock;
			CREATE TABLE stock AS SELECT id, edition::$type, label FROM edition($edition);
			SELECT cache_create('stock', 'id', transparent => true)",
		"DROP VIEW offers; CREATE VIEW offers AS SELECT id, edition::$type, label FROM shelves");
}

my $last_edition = 1;

# It keeps its locks for a while, so that lookups queue behind them.
sub replacer {
	sleep rand 0.6;
	$db->do($_) for 'BEGIN', choose_replacement(++$last_edition);
	sleep rand 0.1;
	$db->do(pick(('COMMIT') x 5, 'ROLLBACK'));
	return count('replacements');
}

sub some_backend {
	return pick(
		@{  $db->selectcol_arrayref(
				"SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()
					AND application_name = 'soak' ORDER BY state = 'active' DESC LIMIT 3")
		});
}

sub canceller {
	sleep rand 0.3;
	my $signal = pick(('cancel') x 9, 'terminate');
	my $pid = some_backend() or return;

	$db->do("SELECT pg_${signal}_backend($pid)");
	return count('cancels');
}

# Clean restarts and crashes take turns.
my ($restarts, $next_restart) = (0, 0);

sub restarter {
	$next_restart ||= time + (0.5 + rand) * ($duration < 150 ? $duration / 5 : 30);
	return sleep 0.1 if time < $next_restart;

	# This also waits for the last recovery to end.
	my $pid = some_backend() or return;

	if ($restarts % 2) {
		kill 'KILL', $pid or return;
		count('crashes by kill -9');
	}
	else {
		system(qw(pg_ctl restart --silent --mode=fast), "--log=$log") == 0
		  or fail('errors', 'the server did not restart');
		count('clean restarts');
	}
	($restarts, $next_restart) = ($restarts + 1, 0);
	return;
}

# Restarts zero the counters, so they are collected as we go.
sub accountant {
	sleep 0.2;
	my $rows = $db->selectall_arrayref('SELECT * FROM cache_stats', { Slice => {} });

	$db->do('SELECT cache_stats_reset()');
	for my $row (@$rows) {
		count("$row->{source} $_", $row->{$_}) for @COUNTERS;
	}
	return;
}

# Starts a process for each job, and returns the pipe that they count on.
sub start_workers {
	my ($pids, @jobs) = @_;

	pipe my $totals, $reports or die "pipe: $!\n";
	for my $number (keys @jobs) {
		my $pid = fork // die "fork: $!\n";

		push @$pids, $pid;
		next if $pid;
		$name = "$jobs[$number] $number";
		srand $seed * 100 + $number;
		local $ENV{PGAPPNAME} = 'soak';
		local $SIG{TERM} = sub { $deadline = 0 };
		attempt(main->can($jobs[$number])) while time < $deadline;

		# Otherwise others could wait for its locks for ever.
		1 until attempt(\&finish_prepared);
		disconnect_server();
		exit 0;
	}
	close $reports;
	return $totals;
}

# Prints the totals, and returns what is wrong with them.
sub judge {
	my ($total, @names) = @_;
	my ($all_hits, $all_lookups, @faults);

	printf "\n%-10s" . ('%15s' x (@COUNTERS + 1)) . "\n", 'cache', @COUNTERS, 'hit share';
	for my $source (@names) {
		my @counts = map { $total->{"$source $_"} // 0 } @COUNTERS;
		my ($hits, $lookups) = (sum0(@counts[ 0 .. 2 ]), sum0(@counts[ 0 .. 4 ]) || 1);

		printf '%-10s' . ('%15d' x @counts) . "%14.1f%%\n", $source, @counts,
		  100 * $hits / $lookups;
		push @faults, "few lookups of $source hit" if $hits / $lookups < $MIN_HIT_SHARE;
		$all_hits += $hits;
		$all_lookups += $lookups;
	}
	print "\n";
	for my $event ('writing transactions', 'prepared transactions', 'DDL statements',
		'cancels', 'clean restarts', 'crashes by kill -9', 'keys of plain SELECTs',
		'comparisons of two statements', 'changes of role and settings', 'replacements',
		'lookups in replaced sources')
	{
		printf "%12d %s\n", $total->{$event} // 0, $event;
		push @faults, "no $event" unless $total->{$event};
	}
	push @faults, map { "no $_" } grep { !$total->{$_} } 'users evictions', 'users bloom_rejects';
	push @faults, 'few plain SELECTs were cached'
	  if ($total->{'transparent plans'} // 0) <= ($total->{plans} // 0) / 2;
	printf "\n%d lookups, %.1f%% hits, %d differences (seed %d, %d seconds)\n",
	  $total->{lookups}, 100 * $all_hits / $all_lookups, $total->{differences}, $seed,
	  time - $^T;
	return @faults;
}

sub bad_log_lines {
	open my $file, '<', $log or die "$log: $!\n";
	my @lines = grep { /$BAD_LOG_LINE/ && !/$HARMLESS_WARNING/ } <$file>;
	close $file;
	chomp @lines;
	return grep { defined } @lines[ 0 .. 9 ];
}

STDOUT->autoflush;
connect_server();
my @definitions = @{ $db->selectall_arrayref('SELECT * FROM sources') };
@sources = map { (define_ways(@$_)) x $_->[-1] } @definitions;
@editions = map { define_edition_reads($_) } @REPLACED;
disconnect_server();

my %total = map { $_ => 0 } qw(lookups differences errors);
my $totals = start_workers(\my @pids, ('reader') x 4, ('writer') x 4,
	('edition_reader') x 2, qw(replacer migrator canceller restarter accountant));
my $minutes = 0;

while (my $line = <$totals>) {
	my ($what, $amount) = split /[\t\n]/, $line;

	$total{$what} += $amount;
	kill 'TERM', @pids if $what eq 'differences' || $what eq 'errors';
	printf "%d min: %d lookups\n", ++$minutes, $total{lookups}
	  if time - $^T > 60 * ($minutes + 1);
}
$total{errors} += grep { waitpid($_, 0) && $? } @pids;

my @shortfalls = judge(\%total, (map { $_->[0] } @definitions), @REPLACED);
my @faults = ((map { "$total{$_} $_" } grep { $total{$_} } qw(differences errors)), bad_log_lines());

# A run that ended early falls short of everything.
@faults = @shortfalls unless @faults;
print "FAILED $_\n" for @faults;
exit(@faults ? 1 : 0);
