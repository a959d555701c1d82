/*
 * triggerwhen.c
 *		Noting a statement's rows without queueing trigger events.
 *
 * To fire an AFTER trigger, PostgreSQL queues an event for each row, and later
 * fetches the row again.  That costs several times what our trigger does.  So
 * a statement's own copy of the trigger gets a WHEN condition, which notes the
 * row and is false.  Declared in SQL, that condition would be parsed for every
 * statement, and would detoast every row.
 *
 * Nothing depends on this: COPY, logical replication and rows that are routed
 * to a partition fire the trigger in the usual way.
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "executor/executor.h"
#include "utils/rel.h"

#include "invalidate/rowtrigger.h"
#include "invalidate/triggerwhen.h"
#include "util/extension.h"
#include "util/unpromised.h"

typedef struct WhenCondition
{
	ExprState state;
	TriggerCall call;
} WhenCondition;

/* A WHEN condition gets OLD as its inner tuple and NEW as its outer one. */
static Datum
note_and_return_false(ExprState *state, ExprContext *context, bool *isnull)
{
	rowtrigger_note(&((WhenCondition *) state)->call, context->ecxt_innertuple,
					context->ecxt_outertuple);
	*isnull = false;
	return BoolGetDatum(false);
}

static void
add_conditions(ResultRelInfo *target, MemoryContext context)
{
	for (int i = 0; i < target->ri_TrigDesc->numtriggers; i++)
	{
		Trigger *trigger = &target->ri_TrigDesc->triggers[i];
		WhenCondition *condition;

		if (trigger->tgqual || !TRIGGER_FOR_ROW(trigger->tgtype) ||
			!TRIGGER_FOR_AFTER(trigger->tgtype) ||
			trigger->tgfoid != extension_trigger_function())
			continue;
		condition = MemoryContextAlloc(context, sizeof(WhenCondition));
		*condition = (WhenCondition){{.type = T_ExprState,
									  .flags = EEO_FLAG_IS_QUAL,
									  .evalfunc = note_and_return_false},
									 {trigger, target->ri_RelationDesc, NULL}};

		unpromised_set_trigger_condition(target, i, &condition->state);
	}
}

/* Call once the executor has started. */
void
triggerwhen_install(const QueryDesc *query)
{
	ListCell *cell;

	Assert(query->estate != NULL);

	foreach(cell, query->estate->es_opened_result_relations)
	{
		ResultRelInfo *target = lfirst(cell);

		if (target->ri_TrigDesc &&
			target->ri_RelationDesc->rd_rel->relkind == RELKIND_RELATION)
			add_conditions(target, query->estate->es_query_cxt);
	}
}
