/*
 * cachescan.c
 *		The custom scan: each execution looks its keys up once.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/lsyscache.h"

#include "load/answer.h"
#include "lookup/hit.h"
#include "lookup/key.h"
#include "lookup/lookup.h"
#include "planner/oversized.h"
#include "planner/staleness.h"
#include "planner/transparent.h"
#include "util/compat.h"

typedef struct CacheScanState
{
	CustomScanState base;
	const CustomScan *plan;
	List *key_values; /* ExprStates */

	Reader *reader_for_toast; /* see transparent_recheck_toast() */
	TupleDesc row_desc;		  /* NULL until the keys have been looked up */
	Lookup *lookups;
	int count;
	Datum *values; /* room for one row */
	bool *nulls;

	int next_lookup;
	int64 next_row;
	int64 key_bytes; /* of its rows so far */
} CacheScanState;

static bool
has_key(const Definition *definition, List *attnos)
{
	if (definition->analysis.source.key_count != list_length(attnos))
		return false;
	for (int part = 0; part < list_length(attnos); part++)
	{
		if (definition->analysis.source.keys[part].attno !=
			list_nth_int(attnos, part))
			return false;
	}
	return true;
}

/*
 * The cache may have been dropped or redefined since planning, as that does not
 * wait for readers.  The scan then bypasses.
 */
static Reader *
open_reader(const CustomScan *plan)
{
	List *attnos = list_nth(plan->custom_private, SCAN_KEY_ATTNOS);
	Reader *reader;

	/* The plan has locked the source. */
	reader = reader_try_open(scan_source(plan));
	if (reader && reader->definition->options->transparent &&
		has_key(reader->definition, attnos))
		return reader;
	return reader_open_uncached(scan_source(plan), attnos);
}

/*
 * Remove duplicate keys, by the type's equality, and keep the order.  Returns
 * how many are left.
 */
static int
distinct_keys(const KeyType *type, Lookup *lookups, int count, int part)
{
	uint32 size = pg_nextpower2_32(count * 2);
	Lookup **seen = palloc0(sizeof(Lookup *) * size);
	KeyType hashing = *type;
	FmgrInfo equality;
	int kept = 0;

	fmgr_info(get_opcode(type->equality), &equality);
	for (int i = 0; i < count; i++)
	{
		Datum value = lookups[i].values[part];
		uint64 place;

		if (lookups[i].kind == KEY_MATCHES_NOTHING)
			continue;
		place = hash_step(segment_seed, keytype_hash(&hashing, value));
		while (seen[place % size] && !DatumGetBool(FunctionCall2Coll(
										 &equality, type->collation, value,
										 seen[place % size]->values[part])))
			place++;
		if (seen[place % size])
			continue;
		key_move(&lookups[kept], &lookups[i]);
		seen[place % size] = &lookups[kept++];
	}
	return kept;
}

static bool
has_too_many_keys(int count, int flags)
{
	return count > (flags & SCAN_MANY_ROWS ? MAX_KEYS_OF_MANY_ROWS :
											 MAX_KEYS_OF_ONE_ROW);
}

/*
 * Evaluate the keys into state->lookups.  With SCAN_KEY_LIST, returns false at
 * once if there are too many.
 */
static bool
make_keys(CacheScanState *state, Reader *reader, ExprContext *context,
		  int flags)
{
	const Analysis *analysis = &reader->definition->analysis;
	int array_part = scan_integer(state->plan, SCAN_ARRAY_PART);
	NullableDatum values[MAX_KEY_COLUMNS];
	KeyInput *inputs[MAX_KEY_COLUMNS];
	Datum *elements = NULL;
	bool *element_nulls = NULL;

	Assert(list_length(state->key_values) == analysis->source.key_count);
	Assert(array_part < analysis->source.key_count);

	state->count = 1;
	for (int part = 0; part < analysis->source.key_count; part++)
	{
		ExprState *value = list_nth(state->key_values, part);
		Oid type = exprType((Node *) value->expr);

		values[part].value = ExecEvalExpr(value, context, &values[part].isnull);
		inputs[part] =
			key_input(reader, part,
					  part == array_part ? get_base_element_type(type) : type);
	}
	if (array_part >= 0 && !values[array_part].isnull)
	{
		ArrayType *array = DatumGetArrayTypeP(values[array_part].value);
		int16 length;
		bool by_value;
		char alignment;

		if ((flags & SCAN_KEY_LIST) &&
			has_too_many_keys(ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array)),
							  flags))
			return false;
		get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value,
							 &alignment);
		deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value,
						  alignment, &elements, &element_nulls, &state->count);
	}

	state->lookups =
		palloc_extended(sizeof(Lookup) * state->count, MCXT_ALLOC_HUGE);
	for (int i = 0; i < state->count; i++)
	{
		if (elements)
			values[array_part] = (NullableDatum){elements[i], element_nulls[i]};
		key_begin(&state->lookups[i], analysis->source.key_count);
		for (int part = 0; part < analysis->source.key_count; part++)
			key_set(&state->lookups[i], inputs[part], values[part].value,
					values[part].isnull);
	}
	if (state->count > 1)
		state->count = distinct_keys(&analysis->source.keys[array_part].type,
									 state->lookups, state->count, array_part);
	return true;
}

static void
begin_request(Request *request, Reader *reader, Purpose purpose)
{
	request_begin(request, reader, FORM_ROWS, purpose);
	if (!reader->definition->options->is_exact && !staleness_is_accepted())
		request->verdict.bypass = BYPASS_NOT_APPLICATION;
}

static bool
is_costly_miss(const Request *request, Lookup *lookup, int flags)
{
	hit_prepare(request, lookup);
	if (hit_find(request, lookup))
		return false;
	return (flags & SCAN_HITS_ONLY) || (lookup->outcome == COUNTER_MISSES &&
										oversized_skip(lookup->key.hash));
}

static bool
is_not_leakproof(Oid function, void *context)
{
	return !get_func_leakproof(function);
}

/*
 * Keys that may raise an error must not be evaluated early, since the scan may
 * be beneath a condition that guards against it.
 */
static bool
may_raise_error(Node *node, void *context)
{
	if (!node)
		return false;
	if (IsA(node, CoerceToDomain) ||
		check_functions_in_node(node, is_not_leakproof, NULL))
		return true;
	return expression_tree_walker(node, may_raise_error, context);
}

/* Evaluates the keys as the scan will. */
static bool
keys_are_costly(const Request *request, const CustomScan *plan, int flags,
				ParamListInfo parameters)
{
	CacheScanState state = {.plan = plan};
	ExprContext *context = CreateStandaloneExprContext();
	bool miss_may_be_costly = (flags & SCAN_HITS_ONLY) ||
							  ((flags & SCAN_MANY_ROWS) && oversized_any());
	bool is_costly;
	ListCell *cell;

	context->ecxt_param_list_info = parameters;
	foreach(cell, plan->custom_exprs)
		state.key_values = lappend(
			state.key_values, ExecInitExprWithParams(lfirst(cell), parameters));
	is_costly = !make_keys(&state, request->reader, context, flags);
	for (int i = 0; miss_may_be_costly && !is_costly && i < state.count; i++)
		is_costly = is_costly_miss(request, &state.lookups[i], flags);
	FreeExprContext(context, true);
	return is_costly;
}

/*
 * Would this scan cost more than the ordinary plan, with these parameters and
 * the entries that there are now?  That counts as a bypass.
 */
bool
transparent_declines(const CustomScan *scan, ParamListInfo parameters,
					 bool stops_early)
{
	int flags = scan_integer(scan, SCAN_FLAGS);
	bool needs_hits;
	Lookup declined;
	Request request;

	if (stops_early && (flags & SCAN_READS_ON))
		flags |= SCAN_HITS_ONLY;
	needs_hits = flags & (SCAN_MANY_ROWS | SCAN_HITS_ONLY);
	if (!needs_hits && !(flags & SCAN_KEY_LIST))
		return false;

	begin_request(&request, open_reader(scan), PURPOSE_WARM);
	if (!(needs_hits && request.verdict.bypass) &&
		!(((flags & (SCAN_HITS_ONLY | SCAN_KEY_LIST)) || oversized_any()) &&
		  (may_raise_error((Node *) scan->custom_exprs, NULL) ||
		   keys_are_costly(&request, scan, flags, parameters))))
		return false;
	request.counts = request.reader->pending->counts;
	lookup_bypass(&declined, request.verdict.bypass ? request.verdict.bypass :
													  BYPASS_PLAIN_IS_CHEAPER);
	request_count(&request, &declined, 1);
	return true;
}

static void
look_up(CacheScanState *state)
{
	EState *executor = state->base.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(executor->es_query_cxt);
	bool is_pushed = GetActiveSnapshot() != executor->es_snapshot;
	Reader *reader;
	Request request;

	Assert(state->row_desc == NULL);

	if (is_pushed)
		PushActiveSnapshot(executor->es_snapshot);
	reader = open_reader(state->plan);
	(void) make_keys(state, reader, state->base.ss.ps.ps_ExprContext, 0);
	begin_request(&request, reader, PURPOSE_SERVE);
	lookup_answer(&request, state->lookups, state->count);
	if (is_pushed)
		PopActiveSnapshot();

	if (scan_integer(state->plan, SCAN_FLAGS) & SCAN_OMITS_LARGE)
		state->reader_for_toast = reader;
	state->row_desc = reader->definition->analysis.source.row_desc;
	state->values = palloc(sizeof(Datum) * state->row_desc->natts);
	state->nulls = palloc(sizeof(bool) * state->row_desc->natts);
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
store_row(CacheScanState *state, HeapTupleHeader row)
{
	TupleTableSlot *slot = state->base.ss.ss_ScanTupleSlot;
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row),
						   .t_data = row};
	ListCell *cell;

	if (unlikely(tuple.t_len > BLCKSZ) && state->reader_for_toast)
	{
		transparent_recheck_toast(state->reader_for_toast);
		state->reader_for_toast = NULL;
	}
	state->key_bytes += tuple.t_len;
	heap_deform_tuple(&tuple, state->row_desc, state->values, state->nulls);
	foreach(cell,
			(List *) list_nth(state->plan->custom_private, SCAN_OUTPUT_ATTNOS))
	{
		int attno = lfirst_int(cell);
		int column = foreach_current_index(cell);

		Assert(attno >= 0 && attno <= state->row_desc->natts);
		slot->tts_values[column] =
			attno > 0 ? state->values[attno - 1] : PointerGetDatum(row);
		slot->tts_isnull[column] = attno > 0 && state->nulls[attno - 1];
	}
	return ExecStoreVirtualTuple(slot);
}

static void
finish_key(CacheScanState *state)
{
	const Lookup *lookup = &state->lookups[state->next_lookup];

	Assert(state->next_lookup < state->count);

	if (unlikely(state->key_bytes > cachethru_max_entry_size) &&
		lookup->outcome == COUNTER_MISSES &&
		(scan_integer(state->plan, SCAN_FLAGS) & SCAN_MANY_ROWS))
		oversized_note(lookup->key.hash);
	state->next_row = state->key_bytes = 0;
}

static TupleTableSlot *
next_row(ScanState *node)
{
	CacheScanState *state = (CacheScanState *) node;

	if (!state->row_desc)
		look_up(state);
	ExecClearTuple(node->ss_ScanTupleSlot);
	for (; state->next_lookup < state->count; state->next_lookup++)
	{
		const Answer *answer = &state->lookups[state->next_lookup].answer;

		if (state->next_row < answer->row_count)
			return store_row(state, answer_row(answer, state->next_row++));
		finish_key(state);
	}
	return node->ss_ScanTupleSlot;
}

/* Statements that lock rows, the only ones that recheck, have no cache scan. */
static bool
recheck_row(ScanState *node, TupleTableSlot *slot)
{
	return true;
}

static void
begin_scan(CustomScanState *node, EState *executor, int flags)
{
	CacheScanState *state = (CacheScanState *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;

	state->plan = plan;
	state->key_values = ExecInitExprList(plan->custom_exprs, &node->ss.ps);
}

static TupleTableSlot *
run_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, recheck_row);
}

static void
end_scan(CustomScanState *node)
{
}

/* The keys are fixed for the statement, so the answers are too. */
static void
restart_scan(CustomScanState *node)
{
	CacheScanState *state = (CacheScanState *) node;

	state->next_lookup = 0;
	state->next_row = state->key_bytes = 0;
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const CacheScanState *state = (CacheScanState *) node;
	int64 counts[COUNTER_ENTRIES] = {0};

	ExplainPropertyText("Cache", get_rel_name(scan_source(state->plan)),
						explain);
	if (!explain->analyze)
		return;
	for (int i = 0; i < state->count; i++)
		counts[state->lookups[i].outcome]++;
	ExplainPropertyInteger("Hits", NULL,
						   state->count - counts[COUNTER_MISSES] -
							   counts[COUNTER_BYPASSES],
						   explain);
	ExplainPropertyInteger("Misses", NULL, counts[COUNTER_MISSES], explain);
	ExplainPropertyInteger("Bypasses", NULL, counts[COUNTER_BYPASSES], explain);
}

Node *
transparent_create_state(CustomScan *plan)
{
	static const CustomExecMethods methods = {.CustomName = CACHE_SCAN_NAME,
											  .BeginCustomScan = begin_scan,
											  .ExecCustomScan = run_scan,
											  .EndCustomScan = end_scan,
											  .ReScanCustomScan = restart_scan,
											  .ExplainCustomScan =
												  explain_scan};
	CacheScanState *state = palloc0(sizeof(CacheScanState));

	NodeSetTag(state, T_CustomScanState);
	state->base.methods = &methods;
	return (Node *) state;
}
