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
term_of(const TableRef *table, const Pin *pin)
{
	return pin->expression ?
			   rowkey_expression_term(table->relid, pin->expression) :
			   rowkey_column_term(table->relid, pin->attno);
}

/* The anchor's terms, each in the place of its part of the key. */
static List *
key_terms(const Analysis *analysis, const TableRef *table)
{
	List *terms = NIL;
	ListCell *cell;

	for (int part = 0;
		 table->anchor != NIL && part < analysis->source.key_count; part++)
		terms = lappend(terms, "");
	foreach(cell, table->anchor)
		lfirst(list_nth_cell(terms, ((Pin *) lfirst(cell))->carrier->number)) =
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

static void
watch_table(Analysis *analysis, TableRef *table)
{
	Dependency *dependency = dependency_on(analysis, table);
	Scope scope = table->is_joined	   ? SCOPE_JOIN :
				  table->anchor != NIL ? SCOPE_KEY :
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

/* Have a load collect the values that a joined table's anchor needs. */
static void
use_carriers(Analysis *analysis, const TableRef *table)
{
	ListCell *cell;

	foreach(cell, table->anchor)
	{
		Carrier *carrier = ((Pin *) lfirst(cell))->carrier;

		if (!carrier->from || list_member_ptr(carrier->from->carriers, carrier))
			continue;
		carrier->number = analysis->carrier_count++;
		carrier->from->carriers = lappend(carrier->from->carriers, carrier);
	}
}

/* Also trims the route to the tables that a load must visit. */
void
dependencies_derive(Analysis *analysis)
{
	ListCell *cell;
	ListCell *pin;

	foreach(cell, analysis->tables)
	{
		TableRef *table = lfirst(cell);

		foreach(pin, table->anchor)
			table->terms = lappend(table->terms, term_of(table, lfirst(pin)));
		watch_table(analysis, table);
	}

	analysis->carrier_count = analysis->source.key_count;
	for (int i = list_length(analysis->route) - 1; i >= 0; i--)
	{
		TableRef *table = list_nth(analysis->route, i);

		if ((table->is_joined && table->watch) || table->carriers != NIL)
			use_carriers(analysis, table);
		else
			analysis->route = list_delete_nth_cell(analysis->route, i);
	}
}
