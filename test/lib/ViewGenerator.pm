# Random views and writes, to compare the cache with the plain SELECT.
#
# Every table and every generated query has the integer columns a, b and c, so
# that any of them fits anywhere.  Joins, groups and outputs lean towards a,
# which is usually the key, so that most views are on or near the border of what
# can be invalidated per key.  Each query has exactly one right result.
package ViewGenerator;

use strict;
use warnings;

use Exporter   qw(import);
use List::Util qw(pairs shuffle sum0);

our @EXPORT_OK = qw(compare_views);

my $VIEWS_PER_BATCH = 5;    # these are cached at once, and share triggers
my $WRITES_PER_VIEW = 20;
my $ROWS            = 7;    # at most, in a table
my $VALUES          = 4;    # columns hold 1 to this, or NULL

my @COLUMNS = qw(a b c);
my @TABLES  = qw(t1 t2 t3 t4 link parted);
my $SCHEMA  = <<'SQL';
CREATE TABLE t1 (id int PRIMARY KEY, a int4, b int4, c int4, unread int);
CREATE TABLE t2 (id int PRIMARY KEY, a int8, b int2, c int4, unread int);
CREATE TABLE t3 (unread int, c int8, b int8, a int2, id int);
CREATE TABLE t4 (id int, gone text, b int4, a int4, c int2, unread int);
ALTER TABLE t4 DROP gone;
CREATE TABLE link (id int, a int4, b int8, unread int,
                   c int4 GENERATED ALWAYS AS ((a + b) % 4 + 1) STORED);
CREATE TABLE parted (id int, a int4, b int4, c int8, unread int) PARTITION BY LIST (b);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES IN (1, 2);
CREATE TABLE parted_rest (c int8, b int4, unread int, a int4, id int);
ALTER TABLE parted ATTACH PARTITION parted_rest DEFAULT;
CREATE INDEX ON t1 (a);
CREATE INDEX ON t2 (a, b);
CREATE INDEX ON t2 (b);
CREATE INDEX ON link (b, a);
CREATE INDEX ON parted_rest (a);
SQL

sub chance { my ($share) = @_; return rand() < $share }
sub pick { my @choices = @_; return $choices[ rand @choices ] }

# Takes pairs of a weight and a choice.
sub weighted {
	my @choices = @_;
	return pick(map { ($_->[1]) x $_->[0] } pairs @choices);
}

sub number { return 1 + int rand $VALUES }
sub value  { return chance(0.12) ? 'NULL' : number() }

# Queries.  $view collects the tables read and the nested views to create.
# $outer, if given, names the FROM items that a subquery may be correlated with.

sub new_name { my ($view, $prefix) = @_; return $prefix . ++$view->{names} }

sub column {
	my ($items, $usual) = @_;
	return pick(@$items) . '.' . (chance(0.75) ? $usual : pick(@COLUMNS));
}

sub cast {
	my ($value) = @_;
	return chance(0.1) ? "${value}::" . pick(qw(int2 int4 int8)) : $value;
}

# An aggregate's or a window's result, brought back near the other values.
sub reduced { my ($value) = @_; return "($value % 5)::int" }

sub equality {
	my ($these, $those, $usual) = @_;
	return join ' = ', shuffle map { cast(column($_, $usual)) } $these, $those;
}

sub filter {
	my ($items) = @_;
	my $column = column($items, 'c');
	return pick(
		"$column <> " . number(),
		"$column <= " . (1 + number()),
		"$column IS NOT NULL",
		"$column IS DISTINCT FROM " . column($items, 'b')
	);
}

# Mostly an equality, and otherwise something that only resembles one.
sub match {
	my ($these, $those) = @_;
	my $equality = equality($these, $those, 'a');
	return weighted(
		14 => $equality,
		3  => pick(@$these) . '.b = ' . pick(@$those) . '.a',
		3  => "$equality AND " . equality($these, $those, 'b'),
		3  => "$equality AND " . filter([ @$these, @$those ]),
		2  => "($equality OR " . filter($those) . ')',
		1  => "($equality) IS NOT FALSE",
		1  => $equality =~ s/=/pick('<=', '<>', 'IS NOT DISTINCT FROM')/er
	);
}

# A table that is read twice needs both readings to carry the key, so that one
# can hide a fault in the other.  Hence most readings are of a fresh table.
sub table {
	my ($view) = @_;
	my @read   = sort keys %{ $view->{tables} };
	my @fresh  = grep { !$view->{tables}{$_} } @TABLES;
	my $table  = pick(!@fresh || (@read && chance(0.1)) ? @read : @fresh);
	$view->{tables}{$table} = 1;
	return $table;
}

sub relation {
	my ($view, $depth) = @_;
	return table($view) if $depth <= 0 || chance(0.65);

	my $query = query($view, $depth - 1);
	return "($query)" if chance(0.7);
	my $name = new_name($view, "$view->{name}_inner");
	push @{ $view->{statements} }, "CREATE VIEW $name AS $query;";
	return $name;
}

# An outer join's condition can also tie together two items on the side that it
# keeps, or one of them and the outer query, and then filters neither.
sub join_condition {
	my ($kind, $items, $item, $outer) = @_;
	my $others = chance(0.5) ? [ $items->[-1] ] : $items;
	my @conditions =
		chance(0.25)    ? equality($others, [$item], 'b')
	  : $kind eq 'FULL' ? equality($others, [$item], 'a')
	  :                   match($others, [$item]);

	push @conditions, equality($outer, [ @$items, $item ], 'a') if $outer;
	push @conditions, "$items->[-2].a = $items->[-1].a"
	  if @$items > 1 && chance(0.6);
	return join ' AND ', @conditions;
}

# Returns a FROM clause, the names of its items, and the columns that all of
# its joins merge.  It is made of the @given relations, if there are any.
sub from_clause {
	my ($view, $depth, $outer, @given) = @_;
	my $is_first = !%{ $view->{tables} };
	my $count =
		@given               ? @given
	  : $outer               ? 2
	  : $is_first && !$depth ? weighted(2 => 1, 2 => 2, 4 => 3, 1 => 4)
	  :                        weighted(12 => 1, 6 => 2, 1 => 3);
	my $next   = sub { return shift @given // relation($view, $depth) };
	my @items  = new_name($view, 'r');
	my $sql    = $next->() . " $items[0]";
	my @merged = $outer ? () : split ' ', pick('a', 'a', 'a', 'b', 'a b');

	for (2 .. $count) {
		my $item = new_name($view, 'r');
		my $kind = pick(qw(INNER LEFT RIGHT FULL));

		@merged = () if chance(0.7);
		if (@merged) {
			my $columns = join ', ', @merged;
			$sql .= " $kind JOIN " . $next->() . " $item USING ($columns)";
		} elsif (!@given && $depth > 0 && $kind =~ /INNER|LEFT/ && chance(0.5))
		{
			my $query = query($view, $depth - 1, [@items]);
			$sql .= " $kind JOIN LATERAL ($query) $item ON true";
		} else {
			my @sides = (@items > 1 ? "($sql)" : $sql, $next->() . " $item");
			$sql = join(" $kind JOIN ", shuffle @sides) . ' ON '
			  . join_condition($kind, \@items, $item, $outer);
		}
		push @items, $item;
	}
	return ($sql, \@items, @items > 1 ? @merged : ());
}

sub subquery_test {
	my ($view, $depth, $items) = @_;
	my $name = new_name($view, 's');
	if (chance(0.35)) {
		my $query = query($view, $depth - 1, $items);
		return pick('EXISTS', 'NOT EXISTS') . " ($query)";
	}

	my $query  = query($view, $depth - 1, chance(0.15) ? $items : undef);
	my $column = column($items, 'a');
	my $values = 'SELECT ' . column([$name], 'a') . " FROM ($query) $name";
	my $list   = "($values)";

	# A value equals all of a list only if that is short.
	my $few = "($values WHERE $name.c = 1)";
	return weighted(
		4 => "$column IN $list",
		7 => "$column NOT IN $list",
		1 => "($column IN $list) IS NULL",
		1 => "($column IN $list OR " . filter($items) . ')',
		3 => "$column " . pick('= ALL', '= ALL', '<> ALL', '< ANY') . " $few",
		1 => "($column, "
		  . column($items, 'b')
		  . ") IN (SELECT a, b FROM ($query) $name)"
	);
}

sub aggregate {
	my ($items) = @_;
	my $column = column($items, 'c');
	return pick('count(*)', "count($column)", "sum($column)", "max($column)");
}

sub subquery_value {
	my ($view, $depth, $items) = @_;
	return '(' . subquery_test($view, $depth, $items) . ')::int' if chance(0.4);

	my $name  = new_name($view, 's');
	my $query = query($view, $depth - 1, $items);
	return '(SELECT ' . reduced(aggregate([$name])) . " FROM ($query) $name)";
}

sub key_expression {
	my ($items) = @_;
	my ($x, $y) = (column($items, 'a'), column($items, 'a'));
	return pick(
		"$x % 2 + 1",
		"5 - $x",
		"($x + $y) / 2",
		"coalesce($x, $y)",
		"coalesce($x, 1)",
		"greatest($x, $y)"
	);
}

# Each shape turns three outputs and "FROM ... WHERE ..." into a query.

sub select_list {
	my @outputs = @_;
	return join ', ', map { "$outputs[$_] AS $COLUMNS[$_]" } keys @COLUMNS;
}

sub plain {
	my ($items, $rest, @outputs) = @_;
	return
		'SELECT '
	  . (chance(0.1) ? 'DISTINCT ' : '')
	  . select_list(@outputs)
	  . " $rest";
}

sub grouped {
	my ($items, $rest, $x, $y) = @_;
	my $having = chance(0.25) ? ' HAVING ' . aggregate($items) . ' > 1' : '';
	my ($total, $other) = map { reduced(aggregate($items)) } 1, 2;
	my ($groups, @outputs) = @{
		weighted(
			4 => [ $x,            $x,                $other ],
			3 => [ "$x, $y",      $x,                $y ],
			1 => [ $y,            "min($x)",         $y ],
			1 => [ '()',          "max($x)",         $other ],
			1 => [ "ROLLUP ($x)", $x,                $other ],
			2 => [ "ROLLUP ($x)", "coalesce($x, 1)", $other ],
			2 => [
				pick(
					"CUBE ($x, $y)",
					"$x, ROLLUP ($y)",
					"GROUPING SETS ($x, $y)"
				),
				$x, $y
			]
		)
	};
	return
		'SELECT '
	  . select_list(@outputs, $total)
	  . " $rest GROUP BY $groups$having";
}

sub windowed {
	my ($items, $rest, $x, $y, $z) = @_;
	my $window = sub {
		my $partition = weighted(4 => $x, 1 => "$y, $x", 2 => $y, 1 => '');
		return reduced(pick('rank()', aggregate($items))
			  . ' OVER ('
			  . ($partition && "PARTITION BY $partition")
			  . " ORDER BY $z)");
	};
	return
		'SELECT '
	  . select_list($x, chance(0.3) ? $window->() : $y, $window->())
	  . " $rest";
}

sub distinct_on {
	my ($items, $rest, @outputs) = @_;
	my ($on, $order) = @{
		pick(
			[ 1,      '1, 3, 2' ],
			[ '2, 1', '2, 1, 3' ],
			[ 2,      '2, 3, 1' ],
			[ 3,      '3, 2, 1' ]
		)
	};
	return
		"SELECT DISTINCT ON ($on) "
	  . select_list(@outputs)
	  . " $rest ORDER BY $order";
}

sub limit {
	my $order = join ', ', shuffle 1 .. 3;
	return " ORDER BY $order "
	  . pick('LIMIT 1', 'LIMIT 3', 'OFFSET 1', 'FETCH FIRST 2 ROWS WITH TIES');
}

sub limited { my @arguments = @_; return plain(@arguments) . limit() }

sub select_query {
	my ($view, $depth, $outer, @given) = @_;
	my $is_correlated_in_join = $outer && @given != 1 && chance(0.35);
	my ($from, $items, @merged) =
	  from_clause($view, $depth, $is_correlated_in_join && $outer, @given);
	my $shape = weighted(
		9 => \&plain,
		4 => \&grouped,
		2 => \&windowed,
		2 => \&distinct_on,
		2 => \&limited
	);

	my @outputs = map { cast(column($items, $_)) } @COLUMNS;
	$outputs[0] = key_expression($items) if chance(0.08);
	for my $place (0, 1) {
		$outputs[$place] = $COLUMNS[$place]
		  if grep({ $_ eq $COLUMNS[$place] } @merged) && chance(0.7);
	}
	$outputs[2] = subquery_value($view, $depth, $items)
	  if $depth > 0 && $shape != \&grouped && chance(0.15);

	my @conditions;
	push @conditions, match($outer, $items)
	  if $outer && !$is_correlated_in_join;
	push @conditions, filter($items)                if chance(0.2);
	push @conditions, equality($items, $items, 'a') if chance(0.04);
	push @conditions, subquery_test($view, $depth, $items)
	  if $depth > 0 && chance(0.3);
	my $where = @conditions ? ' WHERE ' . join ' AND ', @conditions : '';

	return $shape->($items, "FROM $from$where", @outputs);
}

sub set_operation {
	my ($view, $depth, $outer) = @_;
	my $operator = pick(qw(UNION UNION INTERSECT EXCEPT)) . pick('', ' ALL');

	# Whole rows of two tables are seldom equal, so narrow them.
	my $list =
	  $operator =~ /UNION/x ? '*' : pick('a, b, 1 AS c', 'a, 1 AS b, 1 AS c');
	my @arms = map { query($view, $depth - 1, $outer) } 1, 2;
	return
	  join(" $operator ", map { "SELECT $list FROM ($_) arm" } @arms)
	  . (chance(0.15) ? limit() : '');
}

sub with_query {
	my ($view, $depth, $outer) = @_;
	my $name = new_name($view, 'w');
	return
		"WITH $name AS "
	  . pick('', 'MATERIALIZED ') . '('
	  . query($view, $depth - 1) . ') '
	  . select_query($view, $depth - 1, $outer, ($name) x pick(1, 2, 2));
}

# UNION ends it, since there are only so many rows.
sub recursive_query {
	my ($view, $depth, $outer) = @_;
	my $name  = new_name($view, 'w');
	my $start = query($view, $depth - 1);
	my $list = join ', ', map { pick('step', 'edge') . ".${_}::int8" } @COLUMNS;
	return
	  "WITH RECURSIVE $name AS (SELECT a::int8, b::int8, c::int8 FROM ($start) seed "
	  . "UNION SELECT $list FROM $name step JOIN "
	  . table($view)
	  . ' edge ON '
	  . pick('edge.a = step.b', 'edge.a = step.a', 'edge.b = step.b') . ') '
	  . select_query($view, 0, $outer, $name);
}

# The key is in the first item only, and each further one is a hop away from an
# earlier one, as an address is from a customer and a city from the address.
sub chain_query {
	my ($view, $depth) = @_;
	my @items = new_name($view, 'r');
	my $from  = 'FROM ' . table($view) . " $items[0]";

	for (1 .. pick(1, 2, 2, 3, 4)) {
		my $item     = new_name($view, 'r');
		my $previous = chance(0.8) ? $items[-1] : pick(@items);
		my $on       = "$previous.b = $item.a"
		  . pick(
			'', '', '',
			" AND $previous.c = $item.c",
			' AND ' . filter([$item])
		  );

		$from .=
			pick(' JOIN ', ' LEFT JOIN ')
		  . relation($view, $depth)
		  . " $item ON $on";
		push @items, $item;
	}
	return pick(\&plain, \&plain, \&grouped)
	  ->(\@items, $from, "$items[0].a", column(\@items, 'b'), "$items[-1].c");
}

# A subquery decides by itself, with nothing else to hide what it does.
sub tested_query {
	my ($view) = @_;
	my $item = new_name($view, 'r');
	return
		'SELECT a, b, c FROM '
	  . table($view)
	  . " $item WHERE "
	  . subquery_test($view, 1, [$item]);
}

sub query {
	my ($view, $depth, $outer) = @_;
	my $build =
	  $depth <= 0
	  ? \&select_query
	  : weighted(
		16 => \&select_query,
		3  => \&set_operation,
		2  => \&with_query,
		1  => \&recursive_query
	  );
	return $build->($view, $depth, $outer);
}

sub random_view {
	my ($name) = @_;
	my $view   = { name => $name, tables => {}, statements => [] };
	my $share  = rand;
	my $query =
		$share < 0.2 ? chain_query($view, pick(0, 0, 1))
	  : $share < 0.9 ? query($view, weighted(4 => 0, 5 => 1, 1 => 2))
	  :                tested_query($view);

	$view->{is_transparent} = $name eq "v$VIEWS_PER_BATCH" ? 1 : 0;
	$view->{key}            = weighted(
		20 => ['a'],
		1  => ['b'],
		3  => [qw(a b)],
		1  => [qw(b a)],
		1  => []
	);
	push @{ $view->{statements} }, "CREATE VIEW $name AS $query;",
	  "SELECT FROM cache_create('$name', key => '"
	  . join(', ', @{ $view->{key} })
	  . "', transparent => '$view->{is_transparent}');";

	# A read inside another view is never answered transparently.
	push @{ $view->{statements} }, "CREATE VIEW ${name}_plain AS TABLE $name;"
	  if $view->{is_transparent};
	return $view;
}

# Writes.  $present says which ids each table has.

sub writable { my ($table) = @_; return $table eq 'link' ? qw(a b) : @COLUMNS }

sub insert {
	my ($present, $table, $id) = @_;
	my @columns = writable($table);
	$present->{$table}{$id} = 1;
	return sprintf 'INSERT INTO %s (id, %s) VALUES (%d, %s);', $table,
	  join(', ', @columns), $id,
	  join ', ', map { value() } @columns;
}

sub random_statement {
	my ($present, $view) = @_;
	my $table = pick(sort keys %{ $view->{tables} });
	my $id    = 1 + int rand $ROWS;

	return insert($present, $table, $id) if !$present->{$table}{$id};
	if (chance(0.3)) {
		delete $present->{$table}{$id};
		return "DELETE FROM $table WHERE id = $id;";
	}

	my @columns =
	  chance(0.15) ? writable($table) : pick((writable($table)) x 2, 'unread');
	my $rows = chance(0.05) ? pick(@COLUMNS) . ' = ' . number() : "id = $id";
	return
		"UPDATE $table SET "
	  . join(', ', map { "$_ = " . value() } @columns)
	  . " WHERE $rows;";
}

sub random_write {
	my @arguments = @_;
	return random_statement(@arguments) if chance(0.95);
	return join ' ', 'BEGIN;', (map { random_statement(@arguments) } 1, 2),
	  'COMMIT;';
}

# The comparison.

# Plain SELECTs of every key, for a transparent cache to answer.  Only one key
# column may have a list, and the cache leaves a list to a view with an ORDER BY
# unless the statement has its own.
sub transparent_reads {
	my ($name, @key) = @_;
	my $list   = join '',   map { ", r.$_" } @key;
	my $values = join ', ', 1 .. $VALUES;
	my $read   = "SELECT concat(r$list) FROM $name r";

	$read .= " WHERE $key[0] IN ($values)" if @key;
	return join ' UNION ALL ',
	  map { "($read$_ ORDER BY 1)" }
	  @key > 1 ? map { " AND $key[1] = $_" } 1 .. $VALUES : '';
}

# A query that returns a line if the cache and the view differ for any key.
sub comparison {
	my ($view) = @_;
	my ($name, @key) = ($view->{name}, @{ $view->{key} });
	my $from  = join '', map { "generate_series(1, $VALUES) key_$_, " } @key;
	my $list  = join '', map { ", key_$_" } @key;
	my $where = join ' AND ', 'true', map { "$_ = key_$_" } @key;
	my $rows  = sub {
		return "(SELECT array_agg(x ORDER BY x) FROM (SELECT $_[0]) rows (x))";
	};

	my $uncached = $view->{is_transparent} ? "${name}_plain" : $name;
	my $plain    = $rows->(
		"concat(r$list) FROM $from LATERAL (SELECT * FROM $uncached WHERE $where OFFSET 0) r"
	);
	my $cached = $rows->(
		@key == 1 && chance(0.3)
		? "concat(r, r.$key[0]) FROM cache_get_many(NULL::$name, "
		  . 'ARRAY['
		  . join(', ', 1 .. $VALUES) . ']) r'
		: "concat(r$list) FROM $from cache_rows(NULL::$name$list) r"
	);
	$cached = $rows->('* FROM (' . transparent_reads($name, @key) . ') reads')
	  if $view->{is_transparent};
	return
		"SELECT 'differs', \$1, cached, plain FROM (SELECT $cached AS cached, "
	  . "$plain AS plain OFFSET 0) answers WHERE cached IS DISTINCT FROM plain";
}

# Returns a script that leaves the database as it found it.  Each of @$steps
# is a view and the write that came before a comparison.
sub batch_script {
	my ($steps) = @_;
	my @views   = map { random_view("v$_") } 1 .. $VIEWS_PER_BATCH;
	my $present = {};
	my @script  = (
		'SET client_min_messages = warning; SET jit = off;',
		'SET plan_cache_mode = force_generic_plan;'
	);

	for my $table (@TABLES) {
		push @script,
		  map { insert($present, $table, $_) } grep { chance(0.7) } 1 .. $ROWS;
	}
	push @script, map { @{ $_->{statements} } } @views;
	for my $view (@views) {
		my $name = $view->{name};
		push @script,
		  "PREPARE compare_$name (int) AS " . comparison($view) . ';';
		for my $count (0 .. $WRITES_PER_VIEW) {
			my $write = $count ? random_write($present, $view) : '';
			push @$steps, [ $view, $write ];
			push @script, $write, "EXECUTE compare_$name ($#$steps);";
			push @script, "SELECT FROM cache_stats_reset('$name');" if !$count;
		}
		push @script, <<"SQL";
SELECT 'counted', $view->{is_transparent}, hits + negative_hits, misses, bypasses,
       (SELECT string_agg(scope, ' ') FROM cache_dependencies d WHERE d.source = s.source)
FROM cache_stats s WHERE source = '$name'::regclass;
SQL
	}
	my @created =
	  map { /^CREATE[ ]VIEW[ ](\w+)/x } map { @{ $_->{statements} } } @views;
	push @script, 'DROP VIEW ' . join(', ', @created) . ';',
	  map { "TRUNCATE $_;" } @TABLES;
	return join "\n", @script;
}

sub run_batch {
	my ($node, $seed, $totals) = @_;
	my @steps;

	srand $seed;
	my $failed = $node->psql(
		'postgres', batch_script(\@steps),
		stdout => \my $output,
		stderr => \my $errors
	);
	return "seed $seed failed: $errors" if $failed;

	for my $line (split /\n/x, $output) {
		my ($kind, @fields) = split /[|]/x, $line, -1;
		if ($kind eq 'differs') {
			my ($view, $write) = @{ $steps[ $fields[0] ] };
			return join "\n", "seed $seed gives a wrong answer",
			  @{ $view->{statements} },
			  "after: $write", "cached: $fields[1]", "plain:  $fields[2]";
		}
		my ($is_transparent, $hits, $misses, $bypasses, $scopes) = @fields;
		$totals->{views}++;
		$totals->{keyed_views}  += $scopes !~ /all/;
		$totals->{joined_views} += $scopes =~ /join/;
		$totals->{writes}   += $WRITES_PER_VIEW;
		$totals->{lookups}  += sum0 $hits, $misses, $bypasses;
		$totals->{hits}     += $hits;
		$totals->{bypasses} += $bypasses;
		$totals->{transparent_hits} += $is_transparent * $hits;
	}
	return;
}

# Tries that many views in the node's database, and stops at the first problem.
# Returns the totals, with a description of the problem if there was one.  Each
# batch takes the next seed, so a run from the reported seed fails at once.
sub compare_views {
	my ($node, $seed, $views) = @_;
	my %totals =
	  map { $_ => 0 }
	  qw(views keyed_views joined_views writes lookups hits bypasses transparent_hits);

	$node->safe_psql('postgres', $SCHEMA);
	while (!$totals{problem} && $totals{views} < $views) {
		$totals{problem} = run_batch($node, $seed++, \%totals);
	}
	return \%totals;
}

1;
