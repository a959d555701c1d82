/*
 * planlocks.c
 *		Putting a lookup's source into the plan of the statement that calls it.
 *
 * PostgreSQL locks the relations of a plan before it takes the statement's
 * snapshot.  That order matters: TRUNCATE and table rewrites leave no rows for
 * a snapshot from before their commit.  So the source and all beneath it join
 * the plan's range table, where no node scans them.  PostgreSQL then locks
 * them, checks their privileges and shows them to auditing extensions, as it
 * does for the plain query (invariant 16).
 *
 * The plain query locks only the partitions that it needs, which we cannot know
 * without planning it.  So they are left out where latelocks.c can make up for
 * that, and where they are many.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "define/definition.h"
#include "lookup/privileges.h"
#include "planner/planlocks.h"
#include "util/compat.h"
#include "util/unpromised.h"

/* With more, locking them all would cost more than the plain query does. */
#define MAX_PARTITIONS 32

/* Each wait for a lock can bring a new definition, with other relations. */
#define MAX_ATTEMPTS 4

static Planning *current_planning;

/* Lists partitions at all levels, but stops once past MAX_PARTITIONS. */
static List *
list_partitions(const Analysis *analysis)
{
	List *partitions = NIL;
	ListCell *cell;
	ListCell *child;

	foreach(cell, analysis->tables)
	{
		foreach(child, ((const TableRef *) lfirst(cell))->descendants)
		{
			partitions = list_append_unique_oid(partitions, lfirst_oid(child));
			if (list_length(partitions) > MAX_PARTITIONS)
				return partitions;
		}
	}
	return partitions;
}

/* Are the source's partitions few enough for a plan to lock them all? */
bool
planlocks_cover_all(const Analysis *analysis)
{
	return list_length(list_partitions(analysis)) <= MAX_PARTITIONS;
}

static List *
relations_to_lock(const Planning *planning, const Analysis *analysis)
{
	List *partitions =
		planning->omits_partitions ? NIL : list_partitions(analysis);

	return list_concat_copy(
		analysis->relations,
		list_length(partitions) <= MAX_PARTITIONS ? partitions : NIL);
}

/* Returns the analysis that holds once its relations are locked. */
static const Analysis *
lock_relations(const Planning *planning, const Analysis *analysis)
{
	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++)
	{
		const Definition *definition;
		ListCell *cell;

		foreach(cell, relations_to_lock(planning, analysis))
			LockRelationOid(lfirst_oid(cell), AccessShareLock);
		definition = definition_find(analysis->source.relid);
		if (!definition || &definition->analysis == analysis)
			break;
		analysis = &definition->analysis;
	}
	return analysis;
}

/*
 * For a query whose one lookup is all that it reads.  Returns whether that
 * lookup may take a new snapshot: only if the query is the whole statement.
 */
bool
planlocks_allow_new_snapshot(const Query *query)
{
	Planning *planning = current_planning;

	if (!planning || planning->statement != query)
		return false;
	planning->omits_partitions = true;
	return true;
}

/* Call while a statement is being planned, with the source locked. */
void
planlocks_note_source(const Analysis *analysis)
{
	Planning *planning = current_planning;
	MemoryContext caller;

	Assert(compat_holds_lock(analysis->source.relid, AccessShareLock));

	if (!planning || list_member_ptr(planning->sources, analysis))
		return;
	caller = MemoryContextSwitchTo(planning->context);
	planning->sources = list_append_unique_ptr(
		planning->sources, (void *) lock_relations(planning, analysis));
	MemoryContextSwitchTo(caller);
}

/* For a source that must not be loaded in parallel mode. */
void
planlocks_forbid_workers(void)
{
	if (current_planning)
		current_planning->forbids_workers = true;
}

static void
add_source(PlannedStmt *plan, const Planning *planning,
		   const Analysis *analysis)
{
	List *unchecked = relations_to_lock(planning, analysis);
	ListCell *cell;

	plan->relationOids = list_concat(plan->relationOids, unchecked);
	foreach(cell, analysis->relation_uses)
	{
		const RelationUse *use = lfirst(cell);

		if (use->is_in_function)
			continue;
		privileges_add_entry(use, &plan->rtable, compat_plan_permissions(plan));
		unchecked = list_delete_oid(unchecked, use->relid);
	}
	foreach(cell, unchecked)
		plan->rtable =
			lappend(plan->rtable, privileges_make_entry(lfirst_oid(cell)));
}

/* planlocks_end() must follow, after an error too. */
void
planlocks_begin(Planning *planning, const Query *query, int options)
{
	*planning =
		(Planning){.outer = current_planning,
				   .context = CurrentMemoryContext,
				   .statement = options & CURSOR_OPT_FAST_PLAN ? NULL : query};
	current_planning = planning;
}

void
planlocks_end(const Planning *planning)
{
	Assert(planning == current_planning);
	current_planning = planning->outer;
}

void
planlocks_finish_plan(const Planning *planning, PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, planning->sources)
		add_source(plan, planning, lfirst(cell));

	if (planning->forbids_workers)
		unpromised_run_without_workers(plan);
}

/* Lock the relation that a text constant names, or return InvalidOid. */
Oid
planlocks_lock_constant(const Node *argument)
{
	const Const *name = (const Const *) argument;

	if (!IsA(argument, Const) || name->consttype != TEXTOID ||
		name->constisnull)
		return InvalidOid;
	return RangeVarGetRelid(makeRangeVarFromNameList(textToQualifiedNameList(
								DatumGetTextPP(name->constvalue))),
							AccessShareLock, true);
}
