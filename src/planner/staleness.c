/*
 * staleness.c
 *		Where a TTL cache may answer a plain SELECT with old rows.
 *
 * Its owner agreed that an application may see old data, not that the database
 * may act on it.  So the SELECT must come from a client's session, and every
 * command around it must be one that only runs other statements.  That leaves
 * out replication, COPY, constraints, triggers, and whatever fills a table or
 * an index, however deep in functions the SELECT is.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "tcop/utility.h"
#include "utils/fmgrprotos.h"

#include "lookup/miss.h"
#include "planner/staleness.h"

static ExecutorStart_hook_type next_start_hook;
static ProcessUtility_hook_type next_utility_hook;

/* Commands under way whose effects may last. */
static int lasting_commands = 0;

bool
staleness_is_accepted(void)
{
	LOCAL_FCINFO(no_arguments, 0);

	InitFunctionCallInfoData(*no_arguments, NULL, 0, InvalidOid, NULL, NULL);

	/* A statement that writes may be being planned, or given its parameters. */
	if (!ActivePortal || ActivePortal->commandTag == CMDTAG_EXECUTE)
		return false;

	/* Deferred triggers run at commit, outside any command. */
	return MyBackendType == B_BACKEND && lasting_commands == 0 &&
		   DatumGetInt32(pg_trigger_depth(no_arguments)) == 0 &&
		   !InSecurityRestrictedOperation() && !miss_is_loading();
}

static void
end_lasting_command(void *argument)
{
	Assert(lasting_commands > 0);
	lasting_commands--;
}

/* EXPLAIN ANALYZE can create a table with no utility command of its own. */
static bool
writes_rows(const QueryDesc *query)
{
	return query->operation != CMD_SELECT ||
		   query->plannedstmt->hasModifyingCTE ||
		   query->dest->mydest == DestIntoRel;
}

/* The executor's memory goes when the statement ends, even by an error. */
static void
start_executor(QueryDesc *query, int flags)
{
	ExecutorStart_hook_type volatile start =
		next_start_hook ? next_start_hook : standard_ExecutorStart;
	MemoryContext context;
	MemoryContextCallback *on_end;

	if (!writes_rows(query))
	{
		start(query, flags);
		return;
	}

	/* Starting may call functions too, to prune partitions. */
	lasting_commands++;
	PG_TRY();
	{
		start(query, flags);
	}
	PG_FINALLY();
	{
		lasting_commands--;
	}
	PG_END_TRY();

	context = query->estate->es_query_cxt;
	on_end = MemoryContextAlloc(context, sizeof(MemoryContextCallback));
	*on_end = (MemoryContextCallback){.func = end_lasting_command};
	MemoryContextRegisterResetCallback(context, on_end);
	lasting_commands++;
}

static bool
only_runs_statements(const Node *command)
{
	return IsA(command, ExecuteStmt) || IsA(command, CallStmt) ||
		   IsA(command, DoStmt) || IsA(command, ExplainStmt) ||
		   IsA(command, FetchStmt);
}

static void
run_utility(PlannedStmt *plan, const char *text, bool is_read_only,
			ProcessUtilityContext context, ParamListInfo parameters,
			QueryEnvironment *environment, DestReceiver *receiver,
			QueryCompletion *completion)
{
	volatile int lasts = !only_runs_statements(plan->utilityStmt);

	lasting_commands += lasts;
	PG_TRY();
	{
		(next_utility_hook ? next_utility_hook : standard_ProcessUtility)(
			plan, text, is_read_only, context, parameters, environment,
			receiver, completion);
	}
	PG_FINALLY();
	{
		lasting_commands -= lasts;
	}
	PG_END_TRY();
}

void
staleness_init(void)
{
	next_start_hook = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	next_utility_hook = ProcessUtility_hook;
	ProcessUtility_hook = run_utility;
}
