# Random views and writes, to compare the cache with the plain SELECT.
#
# Every table and every generated query has the integer columns a, b and c, so
# that any of them fits anywhere.  Joins, groups and outputs lean towards a,
# which is usually the key, so that most views are on or near the border of what
# can be invalidated per key.  Each query has exactly one right result.
#
# A source is read as an application would: by one prepared statement or
# PL/pgSQL function, which outlasts writes, roles, settings and DDL.  After each
# read, an unprepared SELECT that uses no cache gives the right answer.
package ViewGenerator;

use strict;
use warnings;

use Exporter   qw(import);
use List::Util qw(pairs shuffle sum0);

our @EXPORT_OK = qw(compare_views all_kinds);

my $VIEWS_PER_BATCH = 5;    # these are cached at once, and share triggers
my $WRITES_PER_VIEW = 20;
my $ROWS            = 7;    # at most, in a table
my $VALUES          = 4;    # columns hold 1 to this, or NULL

my @COLUMNS = qw(a b c);
my @TABLES  = qw(t1 t2 t3 t4 link parted);
my $SCHEMA  = <<'SQL';
CREATE ROLE ada;
CREATE ROLE beatrix;
CREATE ROLE managers;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC;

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

CREATE TABLE rate AS SELECT 1 AS rate;
CREATE FUNCTION immutable_rate() RETURNS int IMMUTABLE RETURN (SELECT rate FROM rate);
CREATE FUNCTION immutable_setting() RETURNS int IMMUTABLE RETURN current_setting('app.n')::int;
CREATE FUNCTION is_2024(at timestamptz) RETURNS boolean STABLE LANGUAGE sql
    AS $$SELECT at >= '2024-01-01'$$;

CREATE TABLE notes AS SELECT unnest('{ada, beatrix, beatrix, other}'::name[]) AS owner;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (owner = current_user);
CREATE POLICY others ON notes TO managers USING (owner = 'other');
CREATE VIEW visible_notes WITH (security_invoker) AS TABLE notes;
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

# What a view may depend on besides its tables: an expression with a small
# integer value, and a statement that may change that value.

sub set_role    { return 'SET ROLE ' . pick(qw(NONE ada beatrix)) . ';' }
sub set_setting { return 'SET app.n = ' . number() . ';' }

sub set_zone {
	return "SET TimeZone = '" . pick(qw(UTC Asia/Tokyo America/Lima)) . "';";
}

sub as_superuser {
	my @statements = @_;
	return join ' ', 'BEGIN; SET LOCAL ROLE NONE;', @statements, 'COMMIT;';
}

sub change_policies {
	my $role = pick(qw(ada beatrix));
	return set_role() if chance(0.4);
	return as_superuser(
		pick(
			("GRANT managers TO $role;", "REVOKE managers FROM $role;") x 2,
			"ALTER ROLE $role BYPASSRLS;",
			"ALTER ROLE $role NOBYPASSRLS;"
		)
	);
}

my $MIDNIGHT = q{timestamptz '2024-01-01 00:00+00'};

# PostgreSQL itself leaves those that it freezes out of date in a kept plan, so
# a prepared plain SELECT of them has no one right answer.
my %INPUTS = (
	setting =>
	  { value => q{current_setting('app.n')::int}, change => \&set_setting },
	role => { value => 'length(current_user) % 5', change => \&set_role },
	set_operation_cast => {
		value => "(SELECT count(*) FROM (SELECT date '2024-01-01' "
		  . "UNION SELECT $MIDNIGHT) days)",
		change => \&set_zone
	},
	immutable_setting => {
		value     => 'immutable_setting()',
		change    => \&set_setting,
		is_frozen => 1
	},
	immutable_table => {
		value     => 'immutable_rate()',
		change    => sub { return 'UPDATE rate SET rate = ' . number() . ';' },
		is_frozen => 1
	},
	inlined_literal => {
		value     => "is_2024($MIDNIGHT)::int + 1",
		change    => \&set_zone,
		is_frozen => 1
	},
	row_security => {
		value     => '(SELECT count(*) FROM visible_notes)',
		change    => \&change_policies,
		is_frozen => 1
	}
);

# A query over a FROM item that also depends on the view's input.
sub with_input {
	my ($view, $item) = @_;
	my $value = $INPUTS{ $view->{kind} }{value};

	$view->{has_input} = 1;
	return pick(
		"SELECT a, b, (c + $value)::int % $VALUES + 1 AS c FROM $item input",
		"SELECT a, b, c FROM $item input WHERE c IS DISTINCT FROM $value"
	);
}

sub lacks_input {
	my ($view) = @_;
	return $INPUTS{ $view->{kind} } && !$view->{has_input};
}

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
	return '(' . with_input($view, table($view)) . ')'
	  if lacks_input($view) && chance(0.3);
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

sub view_query {
	my ($view) = @_;
	my $share = rand;
	my $query =
		$share < 0.2 ? chain_query($view, pick(0, 0, 1))
	  : $share < 0.9 ? query($view, weighted(4 => 0, 5 => 1, 1 => 2))
	  :                tested_query($view);
	return lacks_input($view) ? with_input($view, "($query)") : $query;
}

sub create_cache {
	my ($view, $name) = @_;
	return
		"SELECT FROM cache_create('$name', key => '"
	  . join(', ', @{ $view->{key} })
	  . "', transparent => '$view->{is_transparent}');";
}

# Migrations, each of which changes the type of column c.

sub other_type { return pick(qw(int2 int8 numeric float8), 'numeric(6, 2)') }

sub create_changed_view {
	my ($view, $name) = @_;
	$view->{query} =
	  sprintf 'SELECT a, b, (c + %d)::%s AS c FROM (%s) changed',
	  number(), other_type(), $view->{first_query} //= $view->{query};
	return "CREATE VIEW $name AS $view->{query};";
}

# The old source stays, so that a reader which still finds it gets no error.
sub swap_in {
	my ($view, $create) = @_;
	my ($old, $new) = map { new_name($view, "$view->{name}_$_") } qw(old new);

	push @{ $view->{retired} }, $old;
	return $create->($new), create_cache($view, $new),
	  "ALTER TABLE $view->{name} RENAME TO $old;",
	  "ALTER TABLE $new RENAME TO $view->{name};";
}

sub recreate_view {
	my ($view) = @_;
	return "DROP VIEW $view->{name};",
	  create_changed_view($view, $view->{name});
}

sub swap_view {
	my ($view) = @_;
	return swap_in($view, sub { return create_changed_view($view, @_) });
}

sub alter_table {
	my ($view) = @_;
	return "ALTER TABLE $view->{name} ALTER c TYPE " . other_type() . ';';
}

sub swap_table {
	my ($view) = @_;
	my $list = 'id, a, b, (c + 1)::' . other_type() . ' AS c, unread';
	return swap_in($view,
		sub { return "CREATE TABLE $_[0] AS SELECT $list FROM $view->{name};" });
}

my %MIGRATIONS = (
	recreate_view => \&recreate_view,
	swap_view     => \&swap_view,
	alter_table   => \&alter_table,
	swap_table    => \&swap_table
);

# What a source may have besides plain tables and writes.
sub all_kinds {
	my @kinds = sort keys %INPUTS, keys %MIGRATIONS;
	return @kinds;
}

sub random_kind {
	my ($is_transparent, @kinds) = @_;

	@kinds = grep { !$INPUTS{$_} || !$INPUTS{$_}{is_frozen} } @kinds
	  if $is_transparent;
	return @kinds && chance(0.45) ? pick(@kinds) : 'plain';
}

# For a table's migrations, the "view" is a table that nothing depends on.
sub random_view {
	my ($name, @kinds) = @_;
	my $view = { name => $name, tables => {}, statements => [], retired => [] };

	$view->{is_transparent} = $name eq "v$VIEWS_PER_BATCH" ? 1 : 0;
	$view->{kind}           = random_kind($view->{is_transparent}, @kinds);
	$view->{is_table}       = $MIGRATIONS{ $view->{kind} } && $view->{kind} =~ /table/;
	if ($view->{is_table}) {
		@$view{qw(is_transparent tables)} = (0, { $name => 1 });
		push @{ $view->{statements} }, "CREATE TABLE $name AS TABLE t1;",
		  chance(0.5) ? "CREATE INDEX ON $name (a);" : ();
	} else {
		$view->{query} = view_query($view);
		push @{ $view->{statements} }, "CREATE VIEW $name AS $view->{query};";
	}
	$view->{key} = weighted(
		20 => ['a'],
		1  => ['b'],
		3  => [qw(a b)],
		1  => [qw(b a)],
		1  => []
	);
	push @{ $view->{statements} }, create_cache($view, $name);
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

# A row's text, followed by the key that it was found under.
sub row_text {
	my @key = @_;
	return 'concat(' . join(', ', 'ROW(r.a, r.b, r.c)', @key) . ')';
}

# A transparent cache answers only a SELECT that has nothing else in it.  So a
# function runs that for one key, as its own statement or as a prepared one.
sub define_select {
	my ($view, $is_prepared) = @_;
	my ($name, @key) = ($view->{name}, @{ $view->{key} });
	my $types  = join ', ', ('int') x @key;
	my $select = 'SELECT ' . row_text(map { "r.$_" } @key) . " FROM $name r WHERE "
	  . join ' AND ', 'true', map { "$key[$_] = \$" . ($_ + 1) } keys @key;
	my $values = @key ? ' || ROW(' . join(', ', map { "\$$_" } 1 .. @key) . ')::text' : '';
	my $query  = $is_prepared ? "EXECUTE 'EXECUTE select_$name'$values" : $select;

	return ($is_prepared ? "PREPARE select_$name AS $select; " : '')
	  . "CREATE OR REPLACE FUNCTION select_$name($types) RETURNS SETOF text "
	  . "LANGUAGE plpgsql AS \$\$BEGIN RETURN QUERY $query; END\$\$;";
}

# Every key's rows from the cache.  $1 is the highest key.
sub cached_rows {
	my ($view) = @_;
	my ($name, @key) = ($view->{name}, @{ $view->{key} });
	my $is_batch = @key == 1 && chance(0.3);
	my $from     = join '', map { "generate_series(1, \$1) key_$_, " } @key;
	my $list     = join '', map { ", key_$_" } @key;
	my $array    = 'ARRAY[' . join(', ', 1 .. $VALUES - 1, '$1') . ']';

	return "SELECT r FROM $from select_$name(" . join(', ', map { "key_$_" } @key) . ') r'
	  if $view->{is_transparent};
	return 'SELECT ' . row_text("r.@key") . " FROM cache_get_many(NULL::$name, $array) r"
	  if $is_batch;
	return 'SELECT ' . row_text(map { "key_$_" } @key) . " FROM $from cache_rows(NULL::$name$list) r";
}

# The same with no cache.  A transparent one would answer for its view's name.
sub plain_rows {
	my ($view) = @_;
	my @key    = map { "r.$_" } @{ $view->{key} };
	my $from   = $view->{is_transparent} ? "($view->{query})" : $view->{name};
	return 'SELECT ' . row_text(@key) . " FROM $from r WHERE " . join ' AND ',
	  'true', map { "$_ BETWEEN 1 AND $VALUES" } @key;
}

sub as_one_line {
	my ($tag, $rows) = @_;
	return "SELECT concat('$tag|', array_agg(x ORDER BY x)) FROM ($rows) rows (x)";
}

# Returns the statement that defines a view's reader, and the one that runs it.
sub kept_reader {
	my ($view, $is_function) = @_;
	my $name  = "read_$view->{name}";
	my $query = as_one_line('cached', cached_rows($view));

	return "PREPARE $name (int) AS $query;", "EXECUTE $name ($VALUES);"
	  if !$is_function;
	return "CREATE OR REPLACE FUNCTION $name(int) RETURNS text LANGUAGE plpgsql "
	  . "AS \$\$BEGIN RETURN ($query); END\$\$;", "SELECT $name($VALUES);";
}

# Prints a cache's counters, which start again after a migration.
sub report {
	my ($view, $tag) = @_;
	return as_superuser(<<"SQL");
SELECT '$tag', '$view->{kind}', $view->{is_transparent}, hits + negative_hits + bloom_rejects, misses, bypasses,
       (SELECT string_agg(scope, ' ') FROM cache_dependencies d WHERE d.source = s.source)
FROM cache_stats s WHERE source = '$view->{name}'::regclass;
SQL
}

# What happens between two reads, besides a write.
sub random_change {
	my ($view) = @_;
	my $input = $INPUTS{ $view->{kind} };

	return '' if $view->{kind} eq 'plain';
	return $input->{change}->() if $input && chance(0.4);
	return chance(0.2) ? pick(\&set_role, \&set_setting, \&set_zone)->() : '';
}

# Reads a view many times.  Adds to @$steps the view and what has happened to it,
# once for each read.
sub view_script {
	my ($view, $present, $is_function, $steps) = @_;
	my ($define, $read) = kept_reader($view, $is_function);
	my $migration = $MIGRATIONS{ $view->{kind} };
	my @defines   = ($view->{is_transparent} ? define_select($view, !$is_function) : (), $define);
	my @history   = (@{ $view->{statements} }, @defines);
	my @script    = as_superuser(@defines);

	for my $count (0 .. $WRITES_PER_VIEW) {
		my $migrates = $migration && $count > 6 && chance(0.15);
		my $event =
			$migrates ? as_superuser($migration->($view))
		  : $count    ? random_write($present, $view) . random_change($view)
		  :             '';

		push @history, $event;
		push @$steps,  [ $view, [@history] ];
		push @script,  report($view, 'counted') if $migrates;
		push @script, $event, $read, as_one_line('plain', plain_rows($view)) . ';';
		push @script, as_superuser("SELECT FROM cache_stats_reset('$view->{name}');")
		  if $migrates || !$count;
	}
	return @script, report($view, 'finished');
}

sub drop_sources {
	my @views = @_;
	my (@view_names, @table_names);

	for my $view (@views) {
		push @{ $view->{is_table} ? \@table_names : \@view_names },
		  @{ $view->{retired} },
		  map { /^CREATE[ ](?:VIEW|TABLE)[ ](\w+)/x } @{ $view->{statements} };
	}
	return (@view_names ? 'DROP VIEW ' . join(', ', @view_names) . ';' : ()),
	  map { "DROP TABLE $_;" } @table_names;
}

# Returns a script that leaves the database as it found it.
sub batch_script {
	my ($seed, $steps, @kinds) = @_;
	my @views   = map { random_view("v$_", @kinds) } 1 .. $VIEWS_PER_BATCH;
	my $present = {};
	my @script  = (
		'SET client_min_messages = error; SET jit = off;',
		"SET app.n = 1; SET TimeZone = 'UTC';",
		'SET plan_cache_mode = ' . ($seed % 3 ? 'force_generic_plan;' : 'auto;')
	);

	for my $table (@TABLES) {
		push @script,
		  map { insert($present, $table, $_) } grep { chance(0.7) } 1 .. $ROWS;
	}
	$present->{ $_->{name} } = { %{ $present->{t1} // {} } } for @views;
	push @script, map { @{ $_->{statements} } } @views;
	push @script,
	  map { view_script($views[$_], $present, ($seed + $_) % 2, $steps) } keys @views;
	return join "\n", @script, 'RESET ROLE;', drop_sources(@views),
	  (map { "REVOKE managers FROM $_; ALTER ROLE $_ NOBYPASSRLS;" } qw(ada beatrix)),
	  'UPDATE rate SET rate = 1;', map { "TRUNCATE $_;" } @TABLES;
}

sub add_counts {
	my ($totals, $tag, @fields) = @_;
	my ($kind, $is_transparent, $hits, $misses, $bypasses, $scopes) = @fields;

	$totals->{lookups}          += sum0 $hits, $misses, $bypasses;
	$totals->{hits}             += $hits;
	$totals->{"${kind}_hits"}   += $hits;
	$totals->{transparent_hits} += $is_transparent * $hits;
	$totals->{bypasses} += $bypasses if $kind ne 'row_security' && !$is_transparent;
	return if $tag ne 'finished';

	$totals->{views}++;
	$totals->{keyed_views}  += $scopes !~ /all/;
	$totals->{joined_views} += $scopes =~ /join/;
	$totals->{writes}       += $WRITES_PER_VIEW;
	return;
}

sub describe {
	my ($seed, $problem, $step, @details) = @_;
	my ($view, $history) = @{ $step // [ { kind => 'cleanup' }, [] ] };
	return join "\n", "seed $seed $problem, in a source of kind $view->{kind}",
	  @$history, @details;
}

sub run_batch {
	my ($node, $seed, $totals, @kinds) = @_;
	my (@steps, $cached, $output, $errors);

	srand $seed;
	my $failed = $node->psql(
		'postgres', batch_script($seed, \@steps, @kinds),
		stdout => \$output,
		stderr => \$errors
	);

	for my $line (split /\n/x, $output) {
		my ($tag, @fields) = split /[|]/x, $line, -1;
		if ($tag eq 'cached') {
			$cached = $fields[0];
		} elsif ($tag eq 'plain') {
			my $step = shift @steps;
			return describe($seed, 'gives a wrong answer',
				$step, "cached: $cached", "plain:  $fields[0]")
			  if $cached ne $fields[0];
		} else {
			add_counts($totals, $tag, @fields);
		}
	}
	return $failed || @steps ? describe($seed, 'failed', $steps[0], $errors) : undef;
}

# Tries that many views in the node's database, and stops at the first problem.
# Returns the totals, with a description of the problem if there was one.  Each
# batch takes the next seed, so a run from the reported seed fails at once.
# Nearly half of the views are of one of the @kinds, if any are given.
sub compare_views {
	my ($node, $seed, $views, @kinds) = @_;
	my %totals =
	  map { $_ => 0 }
	  qw(views keyed_views joined_views writes lookups hits bypasses transparent_hits);

	$node->safe_psql('postgres', $SCHEMA);
	while (!$totals{problem} && $totals{views} < $views) {
		$totals{problem} = run_batch($node, $seed++, \%totals, @kinds);
	}
	return \%totals;
}

1;
