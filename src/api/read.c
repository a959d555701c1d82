/*
 * read.c
 *		cache_get, cache_get_many, cache_rows and cache_explain.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "api/arguments.h"
#include "load/latelocks.h"
#include "load/loader.h"
#include "lookup/bypass.h"
#include "lookup/lookup.h"
#include "planner/rowtypes.h"
#include "util/unpromised.h"

COMPAT_SQL_FUNCTION(cachethru_get_json);
COMPAT_SQL_FUNCTION(cachethru_get_row);
COMPAT_SQL_FUNCTION(cachethru_rows);
COMPAT_SQL_FUNCTION(cachethru_get_many_json);
COMPAT_SQL_FUNCTION(cachethru_get_many_rows);
COMPAT_SQL_FUNCTION(cachethru_explain);

/*
 * A large batch is answered in parts, to bound its memory.  The planner's
 * estimate sizes the first part, and each part's real size the next.
 */
#define SMALL_BATCH_KEYS 128
#define MAX_PART_KEYS 32768
#define PART_BYTES (8.0 * 1024 * 1024)

/* What a miss takes besides its rows, most of it to make JSON. */
#define KEY_OVERHEAD_BYTES 2048

typedef void (*AnswerSink)(const Lookup *lookups, int count, void *result);

/* For a call whose snapshot has turned out to be outdated; see latelocks.c. */
static pg_noinline Datum
call_again(FunctionCallInfo fcinfo)
{
	Datum result;

	/* plansupport.c marks a call that is all that its statement reads. */
	latelocks_push_new_snapshot(
		unpromised_is_marked_call(fcinfo->flinfo->fn_expr));
	((CallSite *) fcinfo->flinfo->fn_extra)->epoch = 0;
	result = FunctionCallInvoke(fcinfo);
	PopActiveSnapshot();
	return result;
}

/* This and look_up_many() return false if the caller must use call_again(). */
static inline bool
look_up_one(FunctionCallInfo fcinfo, Form form, Lookup *lookup)
{
	CallSite *site = arguments_site(fcinfo, form);
	Reader *reader = site->reader;

	if (unlikely(site->is_outdated))
		return false;
	if (unlikely(!site->only_input) && PG_NARGS() == 2 &&
		reader->definition->analysis.source.key_count == 1)
		site->only_input =
			key_input(reader, 0, get_fn_expr_argtype(fcinfo->flinfo, 1));
	if (likely(site->only_input))
	{
		key_begin(lookup, 1);
		key_set(lookup, site->only_input, PG_GETARG_DATUM(1), PG_ARGISNULL(1));
	}
	else
		arguments_key(fcinfo, reader, lookup);
	lookup_run(reader, form, lookup, 1);
	return !lookup->answer.is_outdated;
}

static bool
answer_part(const Request *request, Elements *keys, int count, AnswerSink sink,
			void *result)
{
	Lookup *lookups = arguments_next_keys(keys, request->reader, count);

	lookup_answer(request, lookups, count);
	for (int i = 0; i < count; i++)
	{
		if (unlikely(lookups[i].answer.is_outdated))
			return false;
	}
	sink(lookups, count, result);
	return true;
}

static pg_noinline bool
answer_in_parts(const Request *request, Elements *keys, AnswerSink sink,
				void *result)
{
	double key_bytes =
		KEY_OVERHEAD_BYTES + loader_expected_bytes(&request->reader->loader);
	MemoryContext part_context = AllocSetContextCreate(
		CurrentMemoryContext, "cachethru batch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(part_context);
	bool is_answered = true;

	while (is_answered && keys->next < keys->count)
	{
		int count = 1 + (int) Min(PART_BYTES / key_bytes, MAX_PART_KEYS);

		count = Min(count, keys->count - keys->next);
		is_answered = answer_part(request, keys, count, sink, result);
		key_bytes =
			(double) MemoryContextMemAllocated(part_context, true) / count;
		MemoryContextReset(part_context);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(part_context);
	return is_answered;
}

static bool
look_up_many(FunctionCallInfo fcinfo, Form form, AnswerSink sink, void *result)
{
	const CallSite *site = arguments_site(fcinfo, form);
	Elements keys = arguments_key_array(fcinfo, site->reader);
	Request request;

	if (unlikely(site->is_outdated))
		return false;
	request_begin(&request, site->reader, form, PURPOSE_SERVE);
	return keys.count <= SMALL_BATCH_KEYS ?
			   answer_part(&request, &keys, keys.count, sink, result) :
			   answer_in_parts(&request, &keys, sink, result);
}

static inline void
require_one_row(const Answer *answer)
{
	if (unlikely(answer->row_count > 1))
		ereport(ERROR, (errcode(ERRCODE_CARDINALITY_VIOLATION),
						errmsg("more than one row has this key"),
						errhint("Use cache_rows() to get them all.")));
}

/*
 * The next two functions have all of a hit inlined and specialized for their
 * form, which saves a quarter of its instructions.  Code that a hit does not
 * need is marked pg_noinline.
 */
__attribute__((flatten)) Datum
cachethru_get_json(PG_FUNCTION_ARGS)
{
	Lookup lookup;

	if (unlikely(!look_up_one(fcinfo, FORM_JSON, &lookup)))
		return call_again(fcinfo);
	require_one_row(&lookup.answer);
	fcinfo->isnull = lookup.answer.row_count == 0;
	PG_RETURN_POINTER(lookup.answer.json);
}

__attribute__((flatten)) Datum
cachethru_get_row(PG_FUNCTION_ARGS)
{
	Lookup lookup;

	if (unlikely(!look_up_one(fcinfo, FORM_ROWS, &lookup)))
		return call_again(fcinfo);
	require_one_row(&lookup.answer);
	fcinfo->isnull = lookup.answer.row_count == 0;
	PG_RETURN_POINTER(lookup.answer.first_row);
}

static Tuplestorestate *
begin_rows(FunctionCallInfo fcinfo)
{
	const Reader *reader = arguments_site(fcinfo, FORM_ROWS)->reader;
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	rowtypes_require_layout(&reader->definition->analysis,
							result->expectedDesc);
	return result->setResult;
}

static void
add_rows(const Lookup *lookups, int count, void *rows)
{
	for (int i = 0; i < count; i++)
	{
		for (int64 j = 0; j < lookups[i].answer.row_count; j++)
		{
			HeapTupleHeader row = answer_row(&lookups[i].answer, j);
			HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row),
								   .t_data = row};

			tuplestore_puttuple(rows, &tuple);
		}
	}
}

Datum
cachethru_rows(PG_FUNCTION_ARGS)
{
	Tuplestorestate *rows = begin_rows(fcinfo);
	Lookup lookup;

	if (unlikely(!look_up_one(fcinfo, FORM_ROWS, &lookup)))
	{
		tuplestore_end(rows);
		return call_again(fcinfo);
	}
	add_rows(&lookup, 1, rows);
	return (Datum) 0;
}

Datum
cachethru_get_many_rows(PG_FUNCTION_ARGS)
{
	Tuplestorestate *rows = begin_rows(fcinfo);

	if (likely(look_up_many(fcinfo, FORM_ROWS, add_rows, rows)))
		return (Datum) 0;
	tuplestore_end(rows);
	return call_again(fcinfo);
}

static inline const char *
element_json(const Answer *answer, Size *length)
{
	*length = answer->json ? VARSIZE(answer->json) - VARHDRSZ : strlen("null");
	return answer->json ? VARDATA(answer->json) : "null";
}

/* Each element is followed by a comma. */
static void
add_json(const Lookup *lookups, int count, void *buffer)
{
	StringInfo array = buffer;
	Size size = 0;
	Size length;

	for (int i = 0; i < count; i++)
	{
		require_one_row(&lookups[i].answer);
		element_json(&lookups[i].answer, &length);
		size += length + 1;
	}
	if (array->len + size >= MaxAllocSize)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("the JSON of this batch would exceed 1 GB"),
						errhint("Split it into several.")));

	enlargeStringInfo(array, (int) size);
	for (int i = 0; i < count; i++)
	{
		const char *json = element_json(&lookups[i].answer, &length);

		memcpy(array->data + array->len, json, length);
		array->len += (int) length;
		array->data[array->len++] = ',';
	}
}

Datum
cachethru_get_many_json(PG_FUNCTION_ARGS)
{
	StringInfoData array;

	initStringInfo(&array);
	appendStringInfoSpaces(&array, VARHDRSZ);
	appendStringInfoChar(&array, '[');
	if (unlikely(!look_up_many(fcinfo, FORM_JSON, add_json, &array)))
		return call_again(fcinfo);
	if (PG_ARGISNULL(1))
		PG_RETURN_NULL();

	if (array.data[array.len - 1] == ',')
		array.len--;
	appendStringInfoChar(&array, ']');
	SET_VARSIZE(array.data, array.len);
	PG_RETURN_TEXT_P(array.data);
}

static Datum
milliseconds_to_interval(int64 milliseconds)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = Max(milliseconds, 0) * 1000;
	return IntervalPGetDatum(interval);
}

Datum
cachethru_explain(PG_FUNCTION_ARGS)
{
	static const char *const outcome_names[] = {
		[COUNTER_HITS] = "hit",
		[COUNTER_NEGATIVE_HITS] = "negative_hit",
		[COUNTER_BLOOM_REJECTS] = "bloom_reject",
		[COUNTER_STALE_HITS] = "stale",
		[COUNTER_MISSES] = "miss",
		[COUNTER_BYPASSES] = "bypass"};
	enum
	{
		OUTCOME,
		REASON,
		VALUE,
		AGE,
		EXPIRES_IN,
		ROW_COUNT,
		COLUMNS
	};
	Datum values[COLUMNS] = {0};
	bool nulls[COLUMNS];
	const char *reason;
	TupleDesc desc;
	Lookup lookup;

	if (unlikely(!look_up_one(fcinfo, FORM_JSON, &lookup)))
		return call_again(fcinfo);
	Assert(lookup.outcome < lengthof(outcome_names) &&
		   outcome_names[lookup.outcome]);
	values[OUTCOME] = CStringGetTextDatum(outcome_names[lookup.outcome]);
	reason =
		lookup.outcome == COUNTER_BYPASSES ?
			bypass_describe(
				lookup.bypass,
				((CallSite *) fcinfo->flinfo->fn_extra)->reader->definition) :
			lookup.stale_reason;
	if (reason)
		values[REASON] = CStringGetTextDatum(reason);
	values[VALUE] = PointerGetDatum(answer_all_json(&lookup.answer));
	if (lookup.loaded_at != 0)
	{
		int64 age =
			(int64) (store_time(GetCurrentTimestamp()) - lookup.loaded_at);

		values[AGE] = milliseconds_to_interval(age);
		if (lookup.lifetime != 0)
			values[EXPIRES_IN] =
				milliseconds_to_interval(lookup.lifetime - age);
	}
	values[ROW_COUNT] = Int64GetDatum(lookup.answer.row_count);
	for (int i = 0; i < COLUMNS; i++)
		nulls[i] = i != ROW_COUNT && values[i] == 0;

	get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(
		heap_form_tuple(BlessTupleDesc(desc), values, nulls));
}
