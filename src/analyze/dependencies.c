/*
 * dependencies.c
 *		From the tables that an exact cache reads to what it must watch there.
 */
#include "postgres.h"

#include "access/sysattr.h"

#include "analyze/dependencies.h"
#include "analyze/rowkey.h"
#include "analyze/watch.h"
#include "util/compat.h"

static char *
term_of(const TableRef *table, const Restriction *restriction)
{
	return restriction->expression ?
			   rowkey_expression_term(table->relid, restriction->expression) :
			   rowkey_column_term(table->relid, restriction->attno);
}

/*
 * The terms of a table that only the key restricts, in the order of the key,
 * with "" for each part that does not restrict it.
 */
static List *
key_terms(const Analysis *analysis, const TableRef *table)
{
	List *terms = NIL;
	ListCell *cell;

	Assert(!table->is_joined);
	for (int part = 0;
		 table->restrictions != NIL && part < analysis->source.key_count;
		 part++)
		terms = lappend(terms, "");
	foreach(cell, table->restrictions)
		lfirst(list_nth_cell(terms,
							 ((Restriction *) lfirst(cell))->origin->number)) =
			list_nth(table->terms, foreach_current_index(cell));
	return terms;
}

static void
add_read_columns(Watch *watch, const TableRef *table)
{
	int member = -FirstLowInvalidHeapAttributeNumber;

	watch->reads_all = bms_is_member(member, table->columns);
	while ((member = bms_next_member(table->columns, member)) >= 0)
	{
		Form_pg_attribute column = TupleDescAttr(
			table->desc, member + FirstLowInvalidHeapAttributeNumber - 1);

		watch->read_names =
			lappend(watch->read_names, NameStr(column->attname));
		watch->reads_all |= compat_is_virtual(column);
	}
}

static Dependency *
dependency_on(Analysis *analysis, const TableRef *table)
{
	Dependency *dependency = analysis_dependency(analysis, table->relid);

	if (!dependency)
	{
		dependency = palloc(sizeof(Dependency));
		*dependency =
			(Dependency){.relid = table->relid,
						 .number = list_length(analysis->dependencies) + 1,
						 .scope = SCOPE_KEY};
		analysis->dependencies = lappend(analysis->dependencies, dependency);
	}
	return dependency;
}

/* Make the Watch for a reference to a table, and add it to the Dependency. */
static void
watch_table(Analysis *analysis, TableRef *table)
{
	Dependency *dependency = dependency_on(analysis, table);
	Scope scope = table->is_joined			 ? SCOPE_JOIN :
				  table->restrictions != NIL ? SCOPE_KEY :
											   SCOPE_ALL;
	Watch *watch;

	/* REFRESH is DDL, and nothing else writes to a materialized view. */
	if (table->is_materialized)
	{
		dependency->scope = SCOPE_ALL;
		return;
	}
	dependency->scope = Max(dependency->scope, scope);
	dependency->leaves = table->leaves;

	watch = table->watch = palloc0(sizeof(Watch));
	watch->cache_name = analysis->source.options->name;
	watch->join_number = table->is_joined ? dependency->number : 0;
	watch->key_terms =
		table->is_joined ? table->terms : key_terms(analysis, table);
	add_read_columns(watch, table);
	if (!watches_cover(dependency->watches, watch))
		dependency->watches = lappend(dependency->watches, watch);
}

/* Have a load collect the other tables' columns that restrict this table. */
static void
use_join_columns(Analysis *analysis, const TableRef *table)
{
	ListCell *cell;

	foreach(cell, table->restrictions)
	{
		ValueOrigin *origin = ((Restriction *) lfirst(cell))->origin;

		if (!origin->from ||
			list_member_ptr(origin->from->join_columns, origin))
			continue;
		origin->number = analysis->origin_count++;
		origin->from->join_columns =
			lappend(origin->from->join_columns, origin);
	}
}

/*
 * Call after keymap_solve().  Also trims join_order to the tables that a load
 * must visit: those with join words, and those that lead to them.
 */
void
dependencies_derive(Analysis *analysis)
{
	ListCell *cell;
	ListCell *restriction;

	Assert(analysis->source.options->is_exact && analysis->dependencies == NIL);
	foreach(cell, analysis->tables)
	{
		TableRef *table = lfirst(cell);

		foreach(restriction, table->restrictions)
			table->terms =
				lappend(table->terms, term_of(table, lfirst(restriction)));
		watch_table(analysis, table);
	}

	analysis->origin_count = analysis->source.key_count;
	for (int i = list_length(analysis->join_order) - 1; i >= 0; i--)
	{
		TableRef *table = list_nth(analysis->join_order, i);

		if ((table->is_joined && table->watch) || table->join_columns != NIL)
			use_join_columns(analysis, table);
		else
			analysis->join_order =
				list_delete_nth_cell(analysis->join_order, i);
	}
}
