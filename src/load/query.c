/*
 * query.c
 *		Loading keys with the plain query, as the caller and under its snapshot.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "load/folding.h"
#include "load/latelocks.h"
#include "load/plans.h"
#include "load/query.h"
#include "util/compat.h"

static int queries_under_way = 0;

/* Adds each row of a query to the answer of its key. */
typedef struct Collector
{
	DestReceiver receiver;
	const Load *load;
	const Analysis *analysis;
	List *keys; /* with several, a row ends with its key's place */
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
	LoadKey *key;

	slot_getallattrs(row);
	for (int i = 0; i < row_desc->natts; i++)
	{
		if (TupleDescAttr(row_desc, i)->attisdropped)
			continue;
		collector->values[i] = row->tts_values[column];
		collector->nulls[i] = row->tts_isnull[column++];
	}
	if (list_length(collector->keys) > 1)
		place = (int) DatumGetInt64(row->tts_values[column++]) - 1;
	Assert(column == row->tts_nvalid);

	key = list_nth(collector->keys, place);
	caller = MemoryContextSwitchTo(collector->answer_context);
	answer_add_values(key->answer, row_desc, collector->values,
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
 * Check that the plan reads our source.  The plan cache parses our text again
 * after an invalidation, and ALTER SCHEMA RENAME waits for none of our locks,
 * so the name may now mean another relation.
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
		ParamListInfo parameters, List *keys)
{
	ResourceOwner owner = source->is_saved ? CurrentResourceOwner : NULL;
	CachedPlan *plan = plans_get(collector->load, source, parameters, owner);
	PlannedStmt *statement = linitial(plan->stmt_list);
	bool is_outdated;
	QueryDesc *query;
	ListCell *cell;

	require_own_source(collector->analysis, source, list_length(keys) > 1);
	is_outdated = latelocks_partition_changed(collector->analysis, statement);
	foreach(cell, is_outdated ? keys : NIL)
		((LoadKey *) lfirst(cell))->answer->is_outdated = true;

	collector->keys = keys;
	query = CreateQueryDesc(statement, source->query_string,
							collector->load->snapshot, InvalidSnapshot,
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
load_one_key(Collector *collector, LoadKey *key)
{
	CachedPlanSource *source =
		key->kind == KEY_OF_OTHER_TYPE ?
			plans_for_other_types(collector->analysis, key->types) :
			plans_for_one_key(collector->load);

	execute(collector, source,
			bind(source, key->values, key->kind == KEY_MATCHES_NOTHING),
			list_make1(key));
}

static void
load_many_keys(Collector *collector, List *keys)
{
	CachedPlanSource *source = plans_for_many_keys(collector->load);
	Datum *values = palloc(sizeof(Datum) * list_length(keys));
	const KeyType *type = &collector->analysis->source.keys[0].type;
	int16 length;
	bool by_value;
	char alignment;
	Datum array;

	for (int i = 0; i < list_length(keys); i++)
		values[i] = ((LoadKey *) list_nth(keys, i))->values[0];
	get_typlenbyvalalign(type->type, &length, &by_value, &alignment);
	array = PointerGetDatum(construct_array(
		values, list_length(keys), type->type, length, by_value, alignment));
	execute(collector, source, bind(source, &array, false), keys);
}

/* unnest() would take arrays and rows apart. */
static bool
can_batch(const Analysis *analysis)
{
	return analysis->source.key_count == 1 &&
		   OidIsValid(get_array_type(analysis->source.keys[0].type.type)) &&
		   !type_is_rowtype(analysis->source.keys[0].type.type);
}

static void
load_keys(const Load *load, List *keys)
{
	const Analysis *analysis = &load->loader->definition->analysis;
	bool is_batch = list_length(keys) > 1 && can_batch(analysis);
	Collector collector = {
		.receiver = {collect_row, start_collecting, stop_collecting,
					 stop_collecting, DestNone},
		.load = load,
		.analysis = analysis,
		.answer_context = CurrentMemoryContext,
		.values = palloc0(sizeof(Datum) * analysis->source.row_desc->natts),
		.nulls = palloc0(sizeof(bool) * analysis->source.row_desc->natts)};
	MemoryContext query_context = AllocSetContextCreate(
		CurrentMemoryContext, "cachethru load", ALLOCSET_DEFAULT_SIZES);
	List *batch = NIL;
	ListCell *cell;

	if (load->is_shared)
		folding_renew_function_plans(analysis);
	MemoryContextSwitchTo(query_context);
	foreach(cell, keys)
	{
		LoadKey *key = lfirst(cell);

		if (is_batch && key->kind == KEY_ORDINARY)
			continue;
		load_one_key(&collector, key);
		MemoryContextReset(query_context);
	}
	foreach(cell, is_batch ? keys : NIL)
	{
		if (((LoadKey *) lfirst(cell))->kind == KEY_ORDINARY)
			batch = lappend(batch, lfirst(cell));
	}
	if (list_length(batch) == 1)
		load_one_key(&collector, linitial(batch));
	else if (batch != NIL)
		load_many_keys(&collector, batch);
	MemoryContextSwitchTo(collector.answer_context);
	MemoryContextDelete(query_context);
}

bool
query_load(const Load *load, List *keys)
{
	queries_under_way++;
	PG_TRY();
	{
		load_keys(load, keys);
	}
	PG_FINALLY();
	{
		queries_under_way--;
	}
	PG_END_TRY();
	return true;
}

bool
query_is_running(void)
{
	return queries_under_way > 0;
}
