/*
 * plansupport.c
 *		What the planner has to know of a lookup's source.
 *
 * This planner support function puts the source into the plan (invariant 16).
 * The read functions are declared PARALLEL SAFE, since most sources are, so it
 * also turns parallelism off for a call whose source is not.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/planmain.h"
#include "parser/parsetree.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "define/definition.h"
#include "planner/planlocks.h"
#include "util/compat.h"
#include "util/unpromised.h"

COMPAT_SQL_FUNCTION(cachethru_plan_read);

/* Returns InvalidOid if it is not known until the query runs. */
static Oid
lock_source(Node *argument)
{
	Oid relid = get_typ_typrelid(exprType(argument));

	if (!OidIsValid(relid))
		return planlocks_lock_constant(argument);
	LockRelationOid(relid, AccessShareLock);
	return relid;
}

static bool
note_function(Oid function, void *functions)
{
	if (function >= FirstNormalObjectId)
		*(List **) functions = lappend_oid(*(List **) functions, function);
	return false;
}

/* Lists each call of a function that is not built in. */
static bool
find_calls(Node *node, List **functions)
{
	if (!node)
		return false;
	check_functions_in_node(node, note_function, functions);
	return expression_tree_walker(node, find_calls, functions);
}

/* Is one call of this function, made once, all that the query reads? */
static bool
is_only_read(Query *query, Oid function)
{
	List *from = query->jointree->fromlist;
	List *calls = NIL;
	List *calls_in_from = NIL;
	RangeTblEntry *entry;

	if (query->commandType != CMD_SELECT || query->hasSubLinks ||
		query->hasTargetSRFs || query->cteList != NIL ||
		list_length(from) != 1 || !IsA(linitial(from), RangeTblRef))
		return false;
	entry = rt_fetch(linitial_node(RangeTblRef, from)->rtindex, query->rtable);
	find_calls((Node *) entry->functions, &calls_in_from);
	if (entry->rtekind != RTE_RESULT && calls_in_from == NIL)
		return false;
	query_tree_walker(query, find_calls, &calls, QTW_IGNORE_RT_SUBQUERIES);
	return list_length(calls) == 1 && linitial_oid(calls) == function;
}

/* Returns NULL if the source is unknown or has no cache. */
static const Analysis *
add_to_plan(PlannerInfo *root, Oid relid)
{
	const Definition *definition;
	ListCell *cell;

	Assert(!OidIsValid(relid) || compat_holds_lock(relid, AccessShareLock));

	if (!OidIsValid(relid))
		return NULL;
	root->glob->relationOids = lappend_oid(root->glob->relationOids, relid);
	if (!(definition = definition_find(relid)))
		return NULL;
	planlocks_note_source(&definition->analysis);
	foreach(cell, definition->analysis.function_uses)
		record_plan_function_dependency(
			root, ((FunctionUse *) lfirst(cell))->function);
	return &definition->analysis;
}

static bool
is_parallel_safe(const Analysis *analysis)
{
	ListCell *cell;

	/* A policy may call anything. */
	foreach(cell, analysis->relation_uses)
	{
		if (((RelationUse *) lfirst(cell))->has_row_security)
			return false;
	}
	return !analysis->is_parallel_unsafe;
}

Datum
cachethru_plan_read(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request =
		(SupportRequestSimplify *) PG_GETARG_POINTER(0);
	const Analysis *analysis;
	FuncExpr *marked = NULL;

	/* An expression that is planned on its own has no statement. */
	if (!IsA(request, SupportRequestSimplify) || !request->root ||
		!request->root->parse)
		PG_RETURN_POINTER(NULL);

	if (is_only_read(request->root->parse, request->fcall->funcid) &&
		planlocks_allow_new_snapshot(request->root->parse))
	{
		marked = copyObject(request->fcall);
		unpromised_mark_call(marked);
	}
	analysis =
		add_to_plan(request->root, lock_source(linitial(request->fcall->args)));
	if (!analysis || !is_parallel_safe(analysis))
	{
		unpromised_stop_planning_workers(request->root->glob);
		planlocks_forbid_workers();
	}
	PG_RETURN_POINTER(marked);
}
