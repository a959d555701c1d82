/*
 * query.c
 *		Loading keys with the plain query, as the caller and under its snapshot.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "optimizer/planner.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "load/folding.h"
#include "load/latelocks.h"
#include "load/plans.h"
#include "load/query.h"
#include "util/compat.h"

/* Adds each row of a query to the answer of its key. */
typedef struct Collector
{
	DestReceiver receiver;
	const Request *request;
	const Analysis *analysis;
	List *lookups; /* with several, a row ends with its key's place */
	MemoryContext answer_context;
	Datum *values; /* room for a row of the source */
	bool *nulls;
} Collector;

static bool
collect_row(TupleTableSlot *row, DestReceiver *receiver)
{
	Collector *collector = (Collector *) receiver;
	TupleDesc row_desc = collector->analysis->source.row_desc;
	int column = 0;
	int place = 0;
	MemoryContext caller;
	Lookup *lookup;

	slot_getallattrs(row);
	for (int i = 0; i < row_desc->natts; i++)
	{
		if (TupleDescAttr(row_desc, i)->attisdropped)
			continue;
		collector->values[i] = row->tts_values[column];
		collector->nulls[i] = row->tts_isnull[column++];
	}
	if (list_length(collector->lookups) > 1)
		place = (int) DatumGetInt64(row->tts_values[column++]) - 1;
	Assert(column == row->tts_nvalid);

	lookup = list_nth(collector->lookups, place);
	caller = MemoryContextSwitchTo(collector->answer_context);
	answer_add_values(&lookup->answer, row_desc, collector->values,
					  collector->nulls);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
start_collecting(DestReceiver *receiver, int operation, TupleDesc desc)
{
}

static void
stop_collecting(DestReceiver *receiver)
{
}

/*
 * The plan cache parses our text again after an invalidation, and ALTER SCHEMA
 * RENAME waits for none of our locks.  So the name may have passed on.
 */
static void
require_own_source(const Analysis *analysis, const CachedPlanSource *source,
				   bool is_batch)
{
	Query *query = linitial(source->query_list);

	if (is_batch)
		query = lsecond_node(RangeTblEntry, query->rtable)->subquery;
	if (compat_source_of(linitial_node(RangeTblEntry, query->rtable)) !=
		analysis->source.relid)
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("the schema of \"%s\" was renamed during a lookup",
						analysis->source.name),
				 errhint("Run the statement again.")));
}

static void
execute(Collector *collector, CachedPlanSource *source,
		ParamListInfo parameters, List *lookups)
{
	ResourceOwner owner = source->is_saved ? CurrentResourceOwner : NULL;
	CachedPlan *plan = plans_get(collector->request, source, parameters, owner);
	PlannedStmt *statement = linitial(plan->stmt_list);
	bool is_outdated;
	QueryDesc *query;
	ListCell *cell;

	require_own_source(collector->analysis, source, list_length(lookups) > 1);
	is_outdated = latelocks_partition_changed(collector->analysis, statement);
	foreach(cell, is_outdated ? lookups : NIL)
		((Lookup *) lfirst(cell))->answer.is_outdated = true;

	collector->lookups = lookups;
	query = CreateQueryDesc(statement, source->query_string,
							GetActiveSnapshot(), InvalidSnapshot,
							&collector->receiver, parameters, NULL, 0);
	ExecutorStart(query, 0);
	compat_run_to_end(query);
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	ReleaseCachedPlan(plan, owner);
}

static ParamListInfo
bind(const CachedPlanSource *source, const Datum *values, bool are_null)
{
	ParamListInfo parameters = makeParamList(source->num_params);

	for (int i = 0; i < source->num_params; i++)
		parameters->params[i] =
			(ParamExternData){.value = values[i],
							  .isnull = are_null,
							  .pflags = PARAM_FLAG_CONST,
							  .ptype = source->param_types[i]};
	return source->num_params > 0 ? parameters : NULL;
}

static void
load_one_key(Collector *collector, Lookup *lookup)
{
	CachedPlanSource *source =
		lookup->kind == KEY_OF_OTHER_TYPE ?
			plans_for_other_types(collector->analysis, lookup->types) :
			plans_for_one_key(collector->request);

	execute(collector, source,
			bind(source, lookup->values, lookup->kind == KEY_MATCHES_NOTHING),
			list_make1(lookup));
}

static void
load_many_keys(Collector *collector, List *lookups)
{
	CachedPlanSource *source = plans_for_many_keys(collector->request);
	Datum *keys = palloc(sizeof(Datum) * list_length(lookups));
	const KeyType *type = &collector->analysis->source.keys[0].type;
	int16 length;
	bool by_value;
	char alignment;
	Datum array;

	for (int i = 0; i < list_length(lookups); i++)
		keys[i] = ((Lookup *) list_nth(lookups, i))->values[0];
	get_typlenbyvalalign(type->type, &length, &by_value, &alignment);
	array = PointerGetDatum(construct_array(
		keys, list_length(lookups), type->type, length, by_value, alignment));
	execute(collector, source, bind(source, &array, false), lookups);
}

/* unnest() would take arrays and rows apart. */
static bool
can_batch(const Analysis *analysis)
{
	return analysis->source.key_count == 1 &&
		   OidIsValid(get_array_type(analysis->source.keys[0].type.type)) &&
		   !type_is_rowtype(analysis->source.keys[0].type.type);
}

void
query_load(const Request *request, List *lookups)
{
	const Analysis *analysis = &request->definition->analysis;
	bool is_batch = list_length(lookups) > 1 && can_batch(analysis);
	Collector collector = {
		.receiver = {collect_row, start_collecting, stop_collecting,
					 stop_collecting, DestNone},
		.request = request,
		.analysis = analysis,
		.answer_context = CurrentMemoryContext,
		.values = palloc0(sizeof(Datum) * analysis->source.row_desc->natts),
		.nulls = palloc0(sizeof(bool) * analysis->source.row_desc->natts)};
	MemoryContext query_context = AllocSetContextCreate(
		CurrentMemoryContext, "cachethru load", ALLOCSET_DEFAULT_SIZES);
	List *batch = NIL;
	ListCell *cell;

	if (request->verdict.may_store)
		folding_renew_function_plans(analysis);
	MemoryContextSwitchTo(query_context);
	foreach(cell, lookups)
	{
		Lookup *lookup = lfirst(cell);

		if (is_batch && lookup->kind == KEY_ORDINARY)
			continue;
		load_one_key(&collector, lookup);
		MemoryContextReset(query_context);
	}
	foreach(cell, is_batch ? lookups : NIL)
	{
		if (((Lookup *) lfirst(cell))->kind == KEY_ORDINARY)
			batch = lappend(batch, lfirst(cell));
	}
	if (list_length(batch) == 1)
		load_one_key(&collector, linitial(batch));
	else if (batch != NIL)
		load_many_keys(&collector, batch);
	MemoryContextSwitchTo(collector.answer_context);
	MemoryContextDelete(query_context);
}

/* How large the planner expects a key's rows to be. */
double
query_expected_bytes(Reader *reader)
{
	if (reader->expected_bytes == 0)
	{
		CachedPlanSource *source =
			plans_for_other_types(&reader->definition->analysis, NULL);
		const Plan *plan = standard_planner(linitial(source->query_list),
											source->query_string, 0, NULL)
							   ->planTree;

		reader->expected_bytes =
			Max(plan->plan_rows, 1) *
			(plan->plan_width + (int) SizeofHeapTupleHeader);
	}
	return reader->expected_bytes;
}
