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
#include "utils/fmgrprotos.h"

#include "load/loader.h"
#include "planner/staleness.h"

/* How many running commands may store what they read. */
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
		   !InSecurityRestrictedOperation() && !loader_is_running();
}

/* EXPLAIN ANALYZE can create a table with no utility command of its own. */
bool
staleness_query_lasts(const QueryDesc *query)
{
	return query->operation != CMD_SELECT ||
		   query->plannedstmt->hasModifyingCTE ||
		   query->dest->mydest == DestIntoRel;
}

bool
staleness_command_lasts(const Node *command)
{
	return !IsA(command, ExecuteStmt) && !IsA(command, CallStmt) &&
		   !IsA(command, DoStmt) && !IsA(command, ExplainStmt) &&
		   !IsA(command, FetchStmt);
}

/* staleness_allow() must follow, after an error too. */
void
staleness_forbid(void)
{
	lasting_commands++;
}

void
staleness_allow(void)
{
	Assert(lasting_commands > 0);
	lasting_commands--;
}

static void
allow_on_reset(void *argument)
{
	staleness_allow();
}

/* The executor's memory goes when the query ends, even by an error. */
void
staleness_forbid_until_end(const QueryDesc *query)
{
	MemoryContext context = query->estate->es_query_cxt;
	MemoryContextCallback *on_end =
		MemoryContextAlloc(context, sizeof(MemoryContextCallback));

	*on_end = (MemoryContextCallback){.func = allow_on_reset};
	MemoryContextRegisterResetCallback(context, on_end);
	staleness_forbid();
}
