/*
 * substitute.c
 *		Putting a marker in the place of a cached source.
 *
 * This runs before the planner, so a hit does not plan a view's body.  It
 * decides only that the statement goes through the read path, which judges each
 * execution afresh.  Whatever else the choice rests on makes the plan invalid
 * when it changes: the role and its privileges, the definition, the relations
 * beneath it, and cachethru.enabled.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"

#include "load/loader.h"
#include "planner/planlocks.h"
#include "planner/transparent.h"
#include "util/compat.h"

/* Discard cached plans, after a change that the plan cache does not track. */
void
transparent_replan(void)
{
	if (transparent_was_seen())
		ResetPlanCache();
}

static Const *
make_argument(Oid type, Datum value)
{
	return makeConst(type, -1, InvalidOid, get_typlen(type), value, false,
					 true);
}

/* The plan still locks the source and all beneath it, and checks privileges. */
static void
substitute(const KeyedRead *read)
{
	const Analysis *analysis = &read->reader->definition->analysis;
	Query *query = read->query;
	ListCell *place = list_nth_cell(query->rtable, read->varno - 1);
	RangeTblEntry *source = lfirst(place);
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	RangeTblFunction *function = makeNode(RangeTblFunction);
	Oid row_type = analysis->source.row_desc->tdtypeid;
	List *arguments = list_make4(
		makeNullConst(row_type, -1, InvalidOid),
		make_argument(OIDOID, ObjectIdGetDatum(analysis->source.relid)),
		make_argument(INT4OID, Int32GetDatum(read->flags)),
		make_argument(INT4OID, Int32GetDatum(read->array_part)));
	FuncExpr *call;

	Assert(list_length(read->values) == analysis->source.key_count);
	Assert(read->array_part < analysis->source.key_count);

	for (int part = 0; part < analysis->source.key_count; part++)
	{
		arguments = lappend(
			arguments,
			make_argument(INT4OID,
						  Int32GetDatum(analysis->source.keys[part].attno)));
		arguments =
			lappend(arguments, copyObject(list_nth(read->values, part)));
	}
	call = makeFuncExpr(transparent_marker(), row_type, arguments, InvalidOid,
						InvalidOid, COERCE_EXPLICIT_CALL);
	call->funcretset = true;
	function->funcexpr = (Node *) call;
	function->funccolcount = list_length(source->eref->colnames);

	entry->rtekind = RTE_FUNCTION;
	entry->functions = list_make1(function);
	entry->alias = entry->eref = source->eref;
	entry->inFromCl = true;
	lfirst(place) = entry;
	planlocks_note_source(analysis);
}

/*
 * A client's statement, or a function's, has one of the first two options.
 * PostgreSQL's foreign key checks have neither, nor has a plan for an SPI
 * cursor that may turn out to scroll.  The others mark a declared cursor, which
 * may be fetched backwards or by another role.
 */
static bool
may_substitute(const Query *query, int options)
{
	return (options & (CURSOR_OPT_PARALLEL_OK | CURSOR_OPT_NO_SCROLL)) &&
		   !(options &
			 (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL | CURSOR_OPT_HOLD)) &&
		   query->querySource == QSRC_ORIGINAL && !IsolationIsSerializable() &&
		   !loader_is_running() && ActiveSnapshotSet() && !IsInParallelMode();
}

/* The plan that a client's statement would have with no cache. */
PlannedStmt *
transparent_plan_ordinary(Query *query, const char *text,
						  ParamListInfo parameters)
{
	/* The planner ignores the second option, but may_substitute() does not. */
	return planner(query, text, CURSOR_OPT_PARALLEL_OK | CURSOR_OPT_HOLD,
				   parameters);
}

static bool
all_are_harmless(List *reads, int *flags)
{
	ListCell *cell;

	foreach(cell, reads)
	{
		KeyedRead *read = lfirst(cell);

		if (!transparent_is_harmless(read))
			return false;
		*flags |= read->flags;
	}
	return true;
}

/* Plans the statement with "next", after any substitution. */
PlannedStmt *
transparent_plan(planner_hook_type next, Query *query, const char *text,
				 int options, ParamListInfo parameters)
{
	List *reads =
		may_substitute(query, options) ? transparent_find_reads(query) : NIL;
	int flags = 0;
	Query *original;
	PlannedStmt *plan;
	ListCell *cell;

	if (likely(reads == NIL) || !OidIsValid(transparent_marker()) ||
		!all_are_harmless(reads, &flags))
		return next(query, text, options, parameters);

	original = flags & SCAN_MAY_FALL_BACK ? copyObject(query) : NULL;
	foreach(cell, reads)
		substitute(lfirst(cell));

	/* Outside parallel mode, a load may use workers or be unsafe for them. */
	plan = next(query, text, options & ~CURSOR_OPT_PARALLEL_OK, parameters);
	plan->dependsOnRole = true;
	if (original)
		transparent_keep_query(plan, original, parameters == NULL);
	return plan;
}

/* The plan cache does not track a role's memberships. */
static void
role_changed(Oid relid)
{
	transparent_replan();
}

void
transparent_init(void)
{
	catalogchanges_listen(CHANGE_OF_ROLE, role_changed);
	transparent_plan_init();
}
