/*
 * observer.c
 *		Watching a load run code that analysis could not look into.
 *
 * An opaque or trusted function can do things that make its result unfit for
 * anyone but this caller: read a table under row security or a temporary table,
 * or have a side effect that a hit would skip.  The executor's hooks see every
 * query, function call and utility statement, kept plans included.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rowsecurity.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "analyze/builtins.h"
#include "load/latelocks.h"
#include "load/observer.h"
#include "shmem/flight.h"
#include "util/compat.h"
#include "util/unpromised.h"

Observer *innermost_observer;

/* Calls that PL/pgSQL may repeat unseen; see observer_note_call(). */
static int kept_calls = 0;

static void
mark_unfit(Observer *observer, BypassReason reason)
{
	ListCell *cell;

	if (observer->unfit_reason)
		return;
	observer->unfit_reason = reason;
	foreach(cell, observer->flights)
		flight_mark_unstorable(lfirst(cell));
}

/*
 * A parallel worker cannot tell whether its leader is loading, so it always
 * reports to the leader.
 */
static void
mark_all_unfit(BypassReason reason)
{
	for (Observer *each = innermost_observer; each; each = each->outer)
		mark_unfit(each, reason);
	if (IsParallelWorker())
		flight_report_to_leader(REPORT_UNFIT);
}

static inline bool
is_observed(void)
{
	return innermost_observer || IsParallelWorker();
}

static bool
varies_by(const Analysis *analysis, const char *setting)
{
	ListCell *cell;

	foreach(cell, analysis->settings)
	{
		if (pg_strcasecmp(strVal(lfirst(cell)), setting) == 0)
			return true;
	}
	return false;
}

static bool
is_not_immutable_builtin(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId ||
		   func_volatile(function) != PROVOLATILE_IMMUTABLE;
}

/* Might a policy read more than the row, the role and the entry's settings? */
static bool
has_other_inputs(Node *node, void *analysis)
{
	if (!node)
		return false;
	if (IsA(node, FuncExpr) &&
		(((FuncExpr *) node)->funcid == F_CURRENT_SETTING_TEXT ||
		 ((FuncExpr *) node)->funcid == F_CURRENT_SETTING_TEXT_BOOL))
	{
		Const *name = linitial(((FuncExpr *) node)->args);

		if (!IsA(name, Const) || name->constisnull ||
			!varies_by(analysis, TextDatumGetCString(name->constvalue)))
			return true;
	}
	else if (IsA(node, SubLink) ||
			 check_functions_in_node(node, is_not_immutable_builtin, NULL))
		return true;
	return expression_tree_walker(node, has_other_inputs, analysis);
}

/* Do the table's policies give the same rows to all who share an entry? */
static bool
entry_covers_policies(const Analysis *analysis, Oid relid)
{
	bool is_covered = true;
	Relation table;
	ListCell *cell;

	/* Only these entries are kept for each role, and for a limited time. */
	if (!analysis->reads_unknown)
		return false;

	table = table_open(relid, AccessShareLock);
	foreach(cell, table->rd_rsdesc ? table->rd_rsdesc->policies : NIL)
	{
		const RowSecurityPolicy *policy = lfirst(cell);

		if (policy->polcmd == '*' || policy->polcmd == ACL_SELECT_CHR)
			is_covered &=
				!has_other_inputs((Node *) policy->qual, (void *) analysis);
	}
	table_close(table, AccessShareLock);
	return is_covered;
}

/* Does each reader's verdict check the table's row security for that reader? */
static bool
verdict_checks(const Analysis *analysis, Oid relid)
{
	ListCell *cell;

	foreach(cell, analysis->relation_uses)
	{
		const RelationUse *use = lfirst(cell);

		if (use->relid == relid && !OidIsValid(use->role))
			return true;
	}
	return false;
}

/* A SECURITY DEFINER function has the same role whoever calls it. */
static bool
runs_as_caller(const Observer *observer)
{
	return GetUserId() == observer->role &&
		   InLocalUserIdChange() == observer->in_security_definer;
}

/* "role" is invalid for the current one, and a view's owner otherwise. */
static void
note_row_security(Oid relid, Oid role)
{
	int state = check_enable_rls(relid, role, true);

	/* With RLS_NONE_ENV, this role is exempt from policies that others obey. */
	if (state == RLS_NONE || (state == RLS_NONE_ENV && OidIsValid(role)))
		return;
	if (IsParallelWorker())
		flight_report_to_leader(state == RLS_ENABLED ? REPORT_UNFIT :
													   REPORT_ROLE_USE);
	for (Observer *each = innermost_observer; each; each = each->outer)
	{
		const Analysis *analysis = each->analysis;

		if (each->unfit_reason)
			continue;
		if (state == RLS_ENABLED && !entry_covers_policies(analysis, relid))
			mark_unfit(each, BYPASS_LOAD_ROW_SECURITY);
		else if (!analysis->reads_role && runs_as_caller(each) &&
				 !verdict_checks(analysis, relid))
			mark_unfit(each, BYPASS_LOAD_ROLE);
	}
}

static void
note_relation(const CompatPermission *permission)
{
	if (!OidIsValid(permission->relid))
		return;
	if (permission->requiredPerms & ~ACL_SELECT)
		mark_all_unfit(BYPASS_LOAD_WROTE);
	else if (isTempNamespace(get_rel_namespace(permission->relid)))
		mark_all_unfit(BYPASS_LOAD_TEMPORARY);
	else if (ActiveSnapshotSet() && latelocks_table_changed(permission->relid))
		mark_all_unfit(BYPASS_LOAD_OUTDATED);
	else if (permission->requiredPerms != 0)
		note_row_security(permission->relid, permission->checkAsUser);
}

/* Takes the CompatPermissions of a query that is starting. */
void
observer_note_query(List *permissions)
{
	ListCell *cell;

	foreach(cell, is_observed() ? permissions : NIL)
		note_relation(lfirst(cell));
}

/* A function of LANGUAGE internal is another name for a built-in. */
static Oid
builtin_behind(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid builtin = InvalidOid;
	bool isnull;

	if (!tuple)
		return InvalidOid;
	if (((Form_pg_proc) GETSTRUCT(tuple))->prolang == INTERNALlanguageId)
		builtin = fmgr_internal_function(TextDatumGetCString(
			SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull)));
	ReleaseSysCache(tuple);
	return builtin;
}

/* Is it a built-in that has a side effect, or reads the session's state? */
static bool
involves_session(Oid function)
{
	static bool is_known[FirstGenbkiObjectId];
	static bool answers[FirstGenbkiObjectId];

	if (function >= FirstGenbkiObjectId)
		function = builtin_behind(function);
	if (!OidIsValid(function))
		return false;
	if (!is_known[function])
	{
		HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
		Builtin kind;

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for function %u", function);
		kind = builtin_classify((Form_pg_proc) GETSTRUCT(tuple), NULL);
		ReleaseSysCache(tuple);
		answers[function] =
			kind == BUILTIN_SIDE_EFFECT || kind == BUILTIN_SESSION;
		is_known[function] = true;
	}
	return answers[function];
}

static void
forget_kept_call(void *argument)
{
	kept_calls--;
}

/*
 * We hear of a call when its expression is initialized, not each time it runs.
 * PL/pgSQL initializes a simple expression once for each transaction, and a
 * later load may run that expression.
 */
void
observer_note_call(Oid function)
{
	bool is_kept = unpromised_expression_is_kept();

	if (!(is_kept || is_observed()) || !involves_session(function))
		return;
	mark_all_unfit(BYPASS_LOAD_CALL);
	if (is_kept)
	{
		MemoryContextCallback *on_reset =
			palloc0(sizeof(MemoryContextCallback));

		on_reset->func = forget_kept_call;
		MemoryContextRegisterResetCallback(CurrentMemoryContext, on_reset);
		kept_calls++;
	}
}

/* Is it a statement that only runs others, which the hooks then see? */
static bool
changes_nothing_itself(const Node *statement)
{
	return IsA(statement, CallStmt) || IsA(statement, DoStmt) ||
		   IsA(statement, ExplainStmt) || IsA(statement, VariableShowStmt);
}

void
observer_note_command(const Node *statement)
{
	if (is_observed() && !changes_nothing_itself(statement))
		mark_all_unfit(BYPASS_LOAD_COMMAND);
}

bool
observer_is_needed(const Analysis *analysis)
{
	return analysis->reads_unknown || analysis->source.options->trust_immutable;
}

/* If an observer could miss a call in a load that began now, the reason. */
BypassReason
observer_why_unobservable(const Analysis *analysis)
{
	if (kept_calls > 0 && observer_is_needed(analysis))
		return BYPASS_LOAD_UNOBSERVABLE;
	return BYPASS_NONE;
}

void
observer_begin(Observer *observer, const Analysis *analysis, List *flights)
{
	*observer =
		(Observer){.analysis = analysis,
				   .flights = flights,
				   .role = GetUserId(),
				   .in_security_definer = InLocalUserIdChange(),
				   .xid = GetTopTransactionIdIfAny(),
				   .parallel_unfit_reports = flight_count_reports(REPORT_UNFIT),
				   .parallel_role_uses = flight_count_reports(REPORT_ROLE_USE),
				   .outer = innermost_observer};
	innermost_observer = observer;
}

/* Call it after an error too. */
void
observer_end(Observer *observer)
{
	Assert(observer == innermost_observer);
	innermost_observer = observer->outer;

	/* A function in C can write without running a query. */
	if (GetTopTransactionIdIfAny() != observer->xid)
		mark_unfit(observer, BYPASS_LOAD_WROTE);
	if (flight_count_reports(REPORT_UNFIT) != observer->parallel_unfit_reports)
		mark_unfit(observer, BYPASS_LOAD_PARALLEL);
	if (flight_count_reports(REPORT_ROLE_USE) != observer->parallel_role_uses &&
		!observer->analysis->reads_role)
		mark_unfit(observer, BYPASS_LOAD_ROLE);
}

static bool
varies_by_all_of(const Analysis *outer, const Analysis *inner)
{
	ListCell *cell;

	foreach(cell, inner->settings)
	{
		if (!varies_by(outer, strVal(lfirst(cell))))
			return false;
	}
	return (outer->reads_role || !inner->reads_role) &&
		   (outer->reads_session_role || !inner->reads_session_role) &&
		   (outer->reads_search_path || !inner->reads_search_path);
}

/* The source is looking up another cache, where a hit runs no query. */
pg_noinline void
observer_note_lookup(const Analysis *inner)
{
	ListCell *cell;

	for (Observer *each = innermost_observer; each; each = each->outer)
	{
		if (!varies_by_all_of(each->analysis, inner))
			mark_unfit(each, BYPASS_LOAD_NESTED);
	}
	foreach(cell, inner->relation_uses)
	{
		const RelationUse *use = lfirst(cell);

		if (use->has_row_security)
			note_row_security(use->relid, use->role);
	}
}
