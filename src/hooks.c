/*
 * hooks.c
 *		Where PostgreSQL calls the extension.
 *
 * Each hook is installed once, and calls the modules that need it in order.
 * They run for every statement in every database, so each call must return at
 * once when it has nothing to do.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/planner.h"
#include "parser/analyze.h"

#include "define/ddlhooks.h"
#include "hooks.h"
#include "invalidate/triggerwhen.h"
#include "load/folding.h"
#include "load/observer.h"
#include "planner/planlocks.h"
#include "planner/rowtypes.h"
#include "planner/staleness.h"
#include "planner/transparent.h"
#include "util/compat.h"
#include "util/nocalls.h"
#include "util/xactstate.h"

/* These three are never NULL: they default to PostgreSQL's own function. */
static planner_hook_type next_planner;
static ExecutorStart_hook_type next_executor_start;
static ProcessUtility_hook_type next_process_utility;

static post_parse_analyze_hook_type next_post_parse;
static ExecutorCheckPerms_hook_type next_check_perms;
static object_access_hook_type next_object_access;

static void
on_post_parse(ParseState *state, Query *query, JumbleState *jumble)
{
	if (!rowtypes_tie(state, query) && next_post_parse)
		next_post_parse(state, query, jumble);
}

static PlannedStmt *
on_planner(Query *query, const char *text, int options,
		   ParamListInfo parameters)
{
	const char *outer_text = folding_begin_planning(text);
	PlannedStmt *volatile plan = NULL;
	Planning planning;

	planlocks_begin(&planning, query, options);
	PG_TRY();
	{
		plan = segment_attached ?
				   transparent_plan(next_planner, query, text, options,
									parameters) :
				   next_planner(query, text, options, parameters);
	}
	PG_FINALLY();
	{
		planlocks_end(&planning);
		folding_end_planning(outer_text);
	}
	PG_END_TRY();
	planlocks_finish_plan(&planning, plan);
	return plan;
}

/* Even starting a query may call functions, to prune partitions. */
static pg_noinline void
start_writing_query(QueryDesc *query, int flags)
{
	staleness_forbid();
	PG_TRY();
	{
		next_executor_start(query, flags);
	}
	PG_FINALLY();
	{
		staleness_allow();
	}
	PG_END_TRY();
	staleness_forbid_until_end(query);
	if (segment_attached)
		triggerwhen_install(query);
}

static void
on_executor_start(QueryDesc *query, int flags)
{
	transparent_choose_plan(query, flags);
	if (staleness_query_lasts(query))
		start_writing_query(query, flags);
	else
		next_executor_start(query, flags);
}

/* Every query and every COPY passes through here as it starts. */
static bool
on_check_perms(COMPAT_CHECK_PERMS_PARAMS)
{
	ListCell *cell;

	xactstate_note_command(false);
	foreach(cell, permissions)
	{
		if (((CompatPermission *) lfirst(cell))->requiredPerms &
			(ACL_INSERT | ACL_UPDATE | ACL_DELETE))
			xactstate_note_write();
	}
	if (segment_attached)
		observer_note_query(permissions);
	return !next_check_perms || next_check_perms(COMPAT_CHECK_PERMS_ARGS);
}

static void
on_object_access(ObjectAccessType access, Oid class, Oid object, int column,
				 void *argument)
{
	if (access == OAT_FUNCTION_EXECUTE)
	{
		nocalls_check(object);
		folding_note_call(object);
		if (segment_attached)
			observer_note_call(object);
	}
	if (next_object_access)
		next_object_access(access, class, object, column, argument);
	if (access != OAT_FUNCTION_EXECUTE && access != OAT_NAMESPACE_SEARCH)
		ddlhooks_note_access(access, class, object, column);
}

static void
on_utility(PlannedStmt *plan, const char *text, bool is_read_only,
		   ProcessUtilityContext context, ParamListInfo parameters,
		   QueryEnvironment *environment, DestReceiver *receiver,
		   QueryCompletion *completion)
{
	Command command = ddlhooks_begin_command(plan->utilityStmt, context);
	volatile bool lasts = staleness_command_lasts(plan->utilityStmt);

	if (segment_attached)
		observer_note_command(plan->utilityStmt);
	if (lasts)
		staleness_forbid();
	PG_TRY();
	{
		next_process_utility(plan, text, is_read_only, context, parameters,
							 environment, receiver, completion);
	}
	PG_FINALLY();
	{
		if (lasts)
			staleness_allow();
	}
	PG_END_TRY();
	ddlhooks_end_command(&command);
}

void
hooks_install(void)
{
	next_post_parse = post_parse_analyze_hook;
	post_parse_analyze_hook = on_post_parse;
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = on_planner;
	next_executor_start =
		ExecutorStart_hook ? ExecutorStart_hook : standard_ExecutorStart;
	ExecutorStart_hook = on_executor_start;
	next_check_perms = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = on_check_perms;
	next_object_access = object_access_hook;
	object_access_hook = on_object_access;
	next_process_utility =
		ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = on_utility;
}
