/*
 * warm.c
 *		Loading keys ahead of the traffic.
 *
 * It goes through the read path in batches, but evicts nothing: what is in the
 * cache was asked for, and what is being warmed may never be.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "lookup/bypass.h"
#include "lookup/key.h"
#include "lookup/lookup.h"
#include "lookup/warm.h"
#include "shmem/progress.h"

/* Batches double up to this, so that slow keys show progress from the start. */
#define MAX_BATCH 1024
#define GROW_WHILE_UNDER_MS 100

typedef struct Warming
{
	Oid relid;
	int batch_size;
	int64 done;
	int64 total;
	int64 cached;
	bool must_stop;
	MemoryContext batch_context;
} Warming;

static Reader *
open_reader(Warming *warming)
{
	Reader *reader = reader_open(warming->relid);

	if (!reader->privileges.are_held && reader->definition->is_valid)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to read \"%s\"",
					reader->definition->analysis.source.name),
			 errhint(
				 "Warming a cache takes the privileges to select from it.")));
	warming->must_stop = !reader->verdict.may_store;
	if (warming->must_stop)
		ereport(NOTICE,
				(errmsg("nothing can be stored: %s",
						reader->verdict.bypass ?
							bypass_describe(reader->verdict.bypass,
											reader->definition) :
							"the age of this transaction's data is unknown")));
	return reader;
}

static Warming
start(Oid relid, int64 total)
{
	Warming warming = {.relid = relid, .batch_size = 1, .total = total};

	open_reader(&warming);
	warming.batch_context = AllocSetContextCreate(
		CurrentMemoryContext, "cachethru warm", ALLOCSET_DEFAULT_SIZES);
	if (!warming.must_stop)
		progress_report(PHASE_WARMING, source_id_of_relation(relid), 0, total);
	return warming;
}

static void
warm_batch(Warming *warming, Lookup *lookups, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(warming->batch_context);
	TimestampTz started = GetCurrentTimestamp();
	Request request;

	request_begin(&request, open_reader(warming), FORM_ROWS, PURPOSE_WARM);
	if (!warming->must_stop)
		lookup_answer(&request, lookups, count);
	for (int i = 0; i < count && request.verdict.may_store; i++)
	{
		warming->cached +=
			lookups[i].loaded_at != 0 && lookups[i].answer.row_count > 0;
		warming->must_stop |= lookups[i].found_no_room;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(warming->batch_context);

	warming->done += count;
	progress_report(PHASE_WARMING, source_id_of_relation(warming->relid),
					warming->done, warming->total);
	if (!TimestampDifferenceExceeds(started, GetCurrentTimestamp(),
									GROW_WHILE_UNDER_MS))
		warming->batch_size = Min(warming->batch_size * 2, MAX_BATCH);
}

/* These two return how many of the keys have rows in the cache afterwards. */
int64
warm_keys(Oid relid, Lookup *lookups, int count)
{
	Warming warming = start(relid, count);

	while (!warming.must_stop && warming.done < count)
		warm_batch(&warming, &lookups[warming.done],
				   (int) Min(warming.batch_size, count - warming.done));
	progress_end();
	return warming.cached;
}

static void
warm_fetched(Warming *warming, SPITupleTable *keys)
{
	MemoryContext caller = MemoryContextSwitchTo(warming->batch_context);
	Reader *reader = reader_open(warming->relid);
	int key_count = reader->definition->analysis.source.key_count;
	Lookup *lookups = palloc(sizeof(Lookup) * keys->numvals);

	for (uint64 i = 0; i < keys->numvals; i++)
	{
		key_begin(&lookups[i], key_count);
		for (int part = 0; part < key_count; part++)
		{
			bool isnull;
			Datum value =
				SPI_getbinval(keys->vals[i], keys->tupdesc, part + 1, &isnull);

			key_set(
				&lookups[i],
				key_input(reader, part, SPI_gettypeid(keys->tupdesc, part + 1)),
				value, isnull);
		}
	}
	MemoryContextSwitchTo(caller);
	warm_batch(warming, lookups, (int) keys->numvals);
	SPI_freetuptable(keys);
}

int64
warm_all(Oid relid)
{
	Warming warming = start(relid, 0);
	Portal keys;

	if (warming.must_stop)
		return 0;
	SPI_connect();
	keys = SPI_cursor_open_with_args(
		NULL, source_sql_all_keys(reader_open(relid)->definition->source), 0,
		NULL, NULL, NULL, true, CURSOR_OPT_NO_SCROLL | CURSOR_OPT_FAST_PLAN);
	warming.total =
		(int64) linitial_node(PlannedStmt, keys->stmts)->planTree->plan_rows;

	while (!warming.must_stop)
	{
		SPI_cursor_fetch(keys, true, warming.batch_size);
		if (SPI_processed == 0)
			break;
		warm_fetched(&warming, SPI_tuptable);
	}
	SPI_cursor_close(keys);
	SPI_finish();
	progress_end();
	return warming.cached;
}
