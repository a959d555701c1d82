/*
 * fallback.c
 *		Running the ordinary plan, for an execution that a cache scan does not
 *		suit.
 *
 * A kept plan may run in a portal that the client has named, or for a caller
 * that wants only the first row, and nothing tells the planner so.  The first
 * cache scan of such a plan therefore carries the statement's Query, in
 * SCAN_ORDINARY.  A generic plan replaces that with the ordinary plan once it
 * has needed one, and so does not plan for each execution, unless the best
 * plan depends on the key.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/memutils.h"

#include "load/planshape.h"
#include "planner/transparent.h"
#include "util/unpromised.h"

void
transparent_keep_query(PlannedStmt *plan, Query *query, bool is_generic)
{
	List *scans = transparent_scans_of(plan);
	CustomScan *first;

	/* The planner may have proved that there are no rows. */
	if (scans == NIL)
		return;
	first = linitial(scans);
	Assert(list_length(first->custom_private) == SCAN_ORDINARY);
	first->custom_private = lappend(lappend(first->custom_private, query),
									list_make1_int(is_generic));
}

/* SELECT INTO and SQL functions stop at the first row, as LIMIT 1 does. */
static bool
may_stop_early(const QueryDesc *query)
{
	return query->dest->mydest == DestSPI ||
		   query->dest->mydest == DestSQLFunction;
}

static bool
suits(const CustomScan *scan, const QueryDesc *query)
{
	int flags = scan_integer(scan, SCAN_FLAGS);

	/* A named portal may be read in parts, or used by WHERE CURRENT OF. */
	if ((flags & (SCAN_UPDATABLE | SCAN_MANY_ROWS)) &&
		unpromised_starts_named_portal(query->plannedstmt))
		return false;
	if ((flags & SCAN_MANY_ROWS) && may_stop_early(query))
		return false;
	return !transparent_declines(scan, query->params, may_stop_early(query));
}

/* Does the plan cache lock, for the one plan, all that the other reads? */
static bool
locks_all_of(const PlannedStmt *plan, const PlannedStmt *other)
{
	List *locked = NIL;
	ListCell *cell;

	foreach(cell, plan->rtable)
		locked = lappend_oid(locked, lfirst_node(RangeTblEntry, cell)->relid);
	foreach(cell, other->rtable)
	{
		Oid relid = lfirst_node(RangeTblEntry, cell)->relid;

		if (OidIsValid(relid) && !list_member_oid(locked, relid))
			return false;
	}
	return true;
}

/*
 * Store the ordinary plan inside the holder, which takes on its dependencies so
 * that the plan cache invalidates both together.
 */
static void
keep_ordinary(PlannedStmt *holder, ListCell *place, PlannedStmt *ordinary)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(holder));

	Assert(IsA(lfirst(place), Query));

	ordinary = copyObject(ordinary);
	holder->relationOids =
		list_concat(holder->relationOids, ordinary->relationOids);
	holder->invalItems = list_concat(holder->invalItems, ordinary->invalItems);
	lfirst(place) = ordinary;
	MemoryContextSwitchTo(caller);
}

static PlannedStmt *
plan_query(const ListCell *place, const char *text, ParamListInfo parameters)
{
	return transparent_plan_ordinary(copyObject(lfirst_node(Query, place)),
									 text, parameters);
}

static PlannedStmt *
ordinary_plan(const CustomScan *first, const QueryDesc *query)
{
	ListCell *place = list_nth_cell(first->custom_private, SCAN_ORDINARY);
	List *may_be_generic = list_nth(first->custom_private, SCAN_IS_GENERIC);

	if (IsA(lfirst(place), PlannedStmt))
		return lfirst(place);
	if (linitial_int(may_be_generic))
	{
		PlannedStmt *plan = plan_query(place, query->sourceText, NULL);

		if (!query->params || planshape_suits_any_key(plan))
		{
			if (!plan->transientPlan && locks_all_of(query->plannedstmt, plan))
				keep_ordinary(query->plannedstmt, place, plan);
			return plan;
		}
		linitial_int(may_be_generic) = false;
	}
	return plan_query(place, query->sourceText, query->params);
}

static void
choose_plan(QueryDesc *query)
{
	List *scans = transparent_scans_of(query->plannedstmt);
	ListCell *cell;

	foreach(cell, scans)
	{
		if (!suits(lfirst(cell), query))
		{
			unpromised_swap_plan(query, ordinary_plan(linitial(scans), query));
			return;
		}
	}
}

/* Call before the executor starts. */
void
transparent_choose_plan(QueryDesc *query, int flags)
{
	/* Every plan with a cache scan depends on the role, and few others do. */
	if (query->plannedstmt->dependsOnRole && !(flags & EXEC_FLAG_EXPLAIN_ONLY))
		choose_plan(query);
}
