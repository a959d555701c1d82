/*
 * unpromised.h
 *		Every use of what PostgreSQL exports or does, but does not promise.
 *
 * Check each of these against a new major version.  Its comment says why there
 * is no promised way, and names the tests that fail if PostgreSQL changes.
 */
#ifndef CACHETHRU_UNPROMISED_H
#define CACHETHRU_UNPROMISED_H

#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "nodes/pathnodes.h"
#include "storage/proc.h"
#include "storage/sinval.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "util/compat.h"

/*
 * The invalidation messages that this transaction will send.  The function is
 * meant for the commit record, but nothing else lists all the DDL that a
 * transaction has done.  Test: invalidation, ways_to_write, table_ddl.
 */
static inline int
unpromised_pending_invalidations(SharedInvalidationMessage **messages)
{
	bool init_file_changed;

	return xactGetCommittedInvalidationMessages(messages, &init_file_changed);
}

/*
 * Is this the first resource release callback after a transaction has sent its
 * invalidation messages?  No transaction event comes that late.
 * Test: unlocked_changes, 009_prepared_transactions.
 */
static inline bool
unpromised_has_sent_invalidations(ResourceReleasePhase phase)
{
	return phase == RESOURCE_RELEASE_AFTER_LOCKS &&
		   CurrentResourceOwner == TopTransactionResourceOwner;
}

/* Snapshots do not show a VACUUM's xid.  Test: 308_autovacuum. */
static inline bool
unpromised_is_hidden_from_snapshots(void)
{
	return (MyProc->statusFlags & PROC_IN_VACUUM) != 0;
}

/*
 * Have every session drop what it has cached of pg_operator, and with that all
 * its plans.  This stands for changes that have no callback of their own.
 * Test: view_renamed_objects.
 */
static inline void
unpromised_announce_catalog_change(void)
{
	CacheInvalidateCatalog(OperatorRelationId);
}

/*
 * Have this session look up default_text_search_config again.  It would not
 * after ALTER SCHEMA RENAME.  Test: kept_plans.
 */
static inline void
unpromised_forget_text_search_config(void)
{
	CallSyscacheCallbacks(TSCONFIGOID, 0);
}

/*
 * Give one statement's copy of a trigger a WHEN condition that is already
 * compiled.  The text means "always", and is parsed only if there is no state.
 * Test: ways_to_write, 309_memory.
 */
static inline void
unpromised_set_trigger_condition(ResultRelInfo *target, int trigger,
								 ExprState *condition)
{
	target->ri_TrigWhenExprs[trigger] = condition;
	target->ri_TrigDesc->triggers[trigger].tgqual = "<>";
}

/*
 * A function's parallel safety is fixed, and a lookup's depends on its source.
 * So stop the planner from adding workers, from within a support function; and
 * have a Gather that it has added already run in the leader.
 * Test: view_parallel.
 */
static inline void
unpromised_stop_planning_workers(PlannerGlobal *planner)
{
	planner->parallelModeOK = planner->parallelModeNeeded = false;
	planner->maxParallelHazard = PROPARALLEL_UNSAFE;
}

static inline void
unpromised_run_without_workers(PlannedStmt *plan)
{
	plan->parallelModeNeeded = false;
}

/*
 * One bit for a support function to pass to its call.  The field only guides
 * deparsing, which knows no special syntax for our functions.
 * Test: late_locks.
 */
static inline void
unpromised_mark_call(FuncExpr *call)
{
	call->funcformat = COERCE_SQL_SYNTAX;
}

static inline bool
unpromised_is_marked_call(const Node *call)
{
	return call && IsA(call, FuncExpr) &&
		   ((const FuncExpr *) call)->funcformat == COERCE_SQL_SYNTAX;
}

/*
 * Have one kept query planned again, or also parsed again.  These do what an
 * invalidation message does, so they are safe while the query runs.
 * Test: kept_plans.
 */
static inline void
unpromised_invalidate_plan(CachedPlanSource *query)
{
	if (query->gplan)
		query->gplan->is_valid = false;
}

static inline void
unpromised_invalidate_query(CachedPlanSource *query)
{
	query->is_valid = false;
	unpromised_invalidate_plan(query);
}

/* Plan it for each execution from now on.  Test: transparent_skew. */
static inline void
unpromised_force_custom_plans(CachedPlanSource *query)
{
	query->cursor_options |= CURSOR_OPT_CUSTOM_PLAN;
}

/*
 * Is this the text of the client's own statement, and not of one in a function?
 * The server passes the same pointer.  If not, we only parse or plan more
 * often.  Test: kept_plans.
 */
static inline bool
unpromised_is_client_text(const char *text)
{
	return text == debug_query_string;
}

/*
 * Is the expression that is being initialized one that PL/pgSQL will keep for
 * the whole transaction?  Test: observed_loads.
 */
static inline bool
unpromised_expression_is_kept(void)
{
	return MemoryContextGetParent(CurrentMemoryContext) ==
		   TopTransactionContext;
}

/*
 * Is this plan starting in a portal that the client has named?  The server
 * makes up the names of those for EXECUTE and PL/pgSQL's loops.
 * Test: 410_transparent_clients.
 */
static inline bool
unpromised_starts_named_portal(const PlannedStmt *plan)
{
	static const char generated[] = "<unnamed portal ";

	return ActivePortal && ActivePortal->status == PORTAL_DEFINED &&
		   list_member_ptr(ActivePortal->stmts, plan) &&
		   ActivePortal->name[0] != '\0' &&
		   strncmp(ActivePortal->name, generated, strlen(generated)) != 0;
}

/*
 * Run another plan with the same result columns.  Call before the executor
 * starts.  Test: transparent_costs.
 */
static inline void
unpromised_swap_plan(QueryDesc *query, PlannedStmt *plan)
{
	query->plannedstmt = plan;
}

/*
 * Did this backend raise the error for a cancel or a timeout?  A remote
 * server's has the same SQLSTATE.  Test: 103_single_flight, 104_foreign_tables.
 */
static inline bool
unpromised_is_from_interrupt(const ErrorData *error)
{
	return error->funcname && strcmp(error->funcname, "ProcessInterrupts") == 0;
}

/*
 * Cancel the running query from a timer's signal handler, as statement_timeout
 * does, and take that back.  Test: 210_busy_workers, 403_worker_limits.
 */
static inline void
unpromised_request_cancel(void)
{
	QueryCancelPending = true;
	InterruptPending = true;
}

static inline void
unpromised_withdraw_cancel(void)
{
	QueryCancelPending = false;
}

/*
 * Set the timeouts of the next lock wait; the caller puts them back.  Only a
 * superuser may SET deadlock_timeout, and LockAcquire() takes no timeout.
 * Test: 312_neighbours.
 */
static inline void
unpromised_set_lock_timeouts(int lock_timeout, int deadlock_timeout)
{
	LockTimeout = lock_timeout;
	DeadlockTimeout = deadlock_timeout;
}

/*
 * The next transaction id, without XidGenLock.  An aligned read of 64 bits is
 * atomic, and a writer must not queue for that lock.
 * Test: stamps, 001_readers_and_writers.
 */
static inline uint64
unpromised_next_xid(void)
{
	return ((volatile FullTransactionId *) &compat_next_xid)->value;
}

/*
 * What a process is waiting for, without any lock.  pg_stat_activity reads it
 * in the same way.  Test: 103_single_flight, 403_worker_limits.
 */
static inline uint32
unpromised_wait_event(const PGPROC *process)
{
	return *(volatile const uint32 *) &process->wait_event_info;
}

/*
 * The relation of this database on which a process awaits AccessExclusiveLock,
 * if any.  LockHasWaiters() cannot take a fast-path lock.  Without the lock
 * manager's locks the answer may be wrong for a moment, which only makes us
 * give way for nothing, or a little late.  Test: 203_filter_builds.
 */
static inline Oid
unpromised_awaited_relation(const volatile PGPROC *process)
{
	const LOCK *awaited = process->waitLock;

	return awaited && process->waitLockMode == AccessExclusiveLock &&
				   awaited->tag.locktag_type == LOCKTAG_RELATION &&
				   awaited->tag.locktag_field1 == MyDatabaseId ?
			   awaited->tag.locktag_field2 :
			   InvalidOid;
}

#endif
