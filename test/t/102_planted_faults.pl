# The view generator notices when a rule of invalidation is wrong.  Each fault
# is planted in a copy of the source, which a server of its own then runs.

use strict;
use warnings;

use Cachethru qw(start_node sql);
use PostgreSQL::Test::Utils;
use Test::More;
use ViewGenerator qw(compare_views);

# Under each file: a seed, a fault, text that occurs there once, and what
# replaces it, where & stands for that text; then the kind of view to add, if
# any.  The seed is one that catches the fault, and only saves time: if the
# generator changes, the search goes on from there, and the log has the new one.
my $FAULTS = <<'END';
src/analyze/keymap.c
8 | a left join decides for both sides | join->jointype == JOIN_INNER | & || join->jointype == JOIN_LEFT
96 | a right join decides for both sides | join->jointype == JOIN_INNER | & || join->jointype == JOIN_RIGHT
23 | a full join decides for both sides | join->jointype == JOIN_INNER | & || join->jointype == JOIN_FULL
1 | LIMIT is ignored | query->limitCount | false
57 | OFFSET is ignored | query->limitOffset | false
23 | windows are ignored | query->windowClause | NIL
15 | DISTINCT ON is ignored | query->distinctClause != NIL | false
3 | NOT IN counts as IN | (Condition){clause, | (Condition){is_notclause(clause) ? (Node *) get_notclausearg(clause) : clause,
112 | = ALL counts as IN | sublink->subLinkType == ANY_SUBLINK | sublink->testexpr
12 | OR counts as AND | is_andclause(clause) | & || is_orclause(clause)

src/analyze/keyexpr.c
204 | a key expression may hide NULLs | case T_RelabelType: | & case T_CoalesceExpr:

src/load/joinwords.c
1 | a join's last value is dropped | (int) qunique_arg( | -1 + &
1 | only the first hop counts | table->is_joined && table->watch | & && !((Restriction *) llast(table->restrictions))->origin->from->is_joined
1 | only the last hop counts | table->is_joined && table->watch | & && table->join_columns == NIL
1 | only one partition is followed | list_length(step->leaves) | Min(&, 1)

src/load/variant.c
1 | roles share entries | if (analysis->reads_role) | if (false) | role
1 | a setting's value is ignored | add_string(value); | add_string(""); | setting
END

# Returns the folder of a library built with that file's text in place of the original.  The
# objects are copied too, so that only this file is compiled.
sub build_with {
	my ($file, $text) = @_;
	my $folder = PostgreSQL::Test::Utils::tempdir();

	system_or_bail(qw(cp -Rp Makefile src sql), glob('cachethru.*'), $folder);
	unlink "$folder/$file", "$folder/$file" =~ s/c$/o/r;
	append_to_file("$folder/$file", $text);
	system_or_bail(qw(make -s with_llvm=no -C), $folder,
		'CC=' . ($ENV{CC} // 'gcc'));
	return $folder;
}

# The extension's script names the installed library, so its functions have to
# be pointed at this one.
sub start_with {
	my ($name, $folder) = @_;
	my $node = start_node($name);

	sql($node, <<"SQL");
UPDATE pg_proc SET probin = 'cachethru' WHERE probin = '\$libdir/cachethru';
ALTER SYSTEM SET dynamic_library_path = '$folder:\$libdir';
SQL
	$node->restart;
	return $node;
}

my $count = 0;
for my $section (split /\n\n/, $FAULTS) {
	my ($file, @faults) = split /\n/, $section;

	for my $fault (@faults) {
		my ($seed, $name, $sound, $faulty, @kinds) = split / [|] /, $fault;
		my $text = slurp_file($file);

		$faulty =~ s/(?<!&)&(?!&)/$sound/;
		is($text =~ s/\Q$sound\E/$faulty/g, 1, "planted: $name") or next;

		my $node   = start_with('fault_' . ++$count, build_with($file, $text));
		my $totals = compare_views($node, $seed, 2000, @kinds);

		like($totals->{problem}, qr/gives a wrong answer/, "caught: $name");
		note $totals->{problem};
		$node->stop;
		$node->clean_node;
	}
}

done_testing();
