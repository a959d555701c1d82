/*
 * monitor.c
 *		The functions behind the monitoring views.  None shows a key or a value.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_authid.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"

#include "analyze/watch.h"
#include "load/rowscan.h"
#include "lookup/bypass.h"
#include "lookup/reader.h"
#include "lookup/savings.h"
#include "shmem/filter.h"
#include "shmem/progress.h"
#include "shmem/store.h"
#include "util/compat.h"
#include "util/runas.h"
#include "util/subxact.h"

COMPAT_SQL_FUNCTION(cachethru_definitions);
COMPAT_SQL_FUNCTION(cachethru_dependencies);
COMPAT_SQL_FUNCTION(cachethru_stats);
COMPAT_SQL_FUNCTION(cachethru_time_saved);
COMPAT_SQL_FUNCTION(cachethru_bypasses);
COMPAT_SQL_FUNCTION(cachethru_progress);
COMPAT_SQL_FUNCTION(cachethru_memory_usage);

/* More than any of the views has. */
#define MAX_COLUMNS 24

/* A result row, filled from left to right. */
typedef struct Row
{
	int count;
	Datum values[MAX_COLUMNS];
	bool nulls[MAX_COLUMNS];
} Row;

typedef struct Inspection
{
	const Label *label;
	const Definition *definition; /* NULL if it could not be analyzed */
	const char *bypass_reason;
	List *unindexed; /* tables with no index on their watched columns */
} Inspection;

static void
add(Row *row, Datum value, bool isnull)
{
	Assert(row->count < MAX_COLUMNS);

	row->values[row->count] = value;
	row->nulls[row->count++] = isnull;
}

static void
add_text(Row *row, const char *text)
{
	add(row, text ? CStringGetTextDatum(text) : (Datum) 0, !text);
}

static void
add_integer(Row *row, int64 integer)
{
	add(row, Int64GetDatum(integer), false);
}

static Row
row_for(Oid relid)
{
	Row row = {0};

	add(&row, ObjectIdGetDatum(relid), false);
	return row;
}

static void
emit(FunctionCallInfo fcinfo, Row *row)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	if (row->count != result->setDesc->natts)
		elog(ERROR, "cachethru's library does not match its SQL objects");
	tuplestore_putvalues(result->setResult, result->setDesc, row->values,
						 row->nulls);
}

static bool
is_indexed(const TableRef *table)
{
	bool has_index = true;
	ListCell *cell;

	foreach(cell, table->leaves)
	{
		Relation leaf = table_open(lfirst_oid(cell), AccessShareLock);
		ScanPath path = rowscan_choose_table_path(leaf, table);

		has_index &= path.column_count > 0 || path.has_other_index;
		table_close(leaf, NoLock);
	}
	return has_index;
}

/*
 * Returns false so that the subtransaction rolls back.  That restores the role
 * and releases the locks, which would add up over many caches.
 */
static bool
inspect_step(void *argument)
{
	Inspection *inspection = argument;

	LockRelationOid(inspection->label->relid, AccessShareLock);
	(void) label_run_as_owner(inspection->label);
	inspection->definition = definition_get(inspection->label->relid);
	inspection->bypass_reason = bypass_describe(
		reader_standing_bypass(inspection->definition), inspection->definition);
	return false;
}

static bool
find_unindexed(void *argument)
{
	Inspection *inspection = argument;
	ListCell *cell;

	foreach(cell, inspection->definition->analysis.tables)
	{
		const TableRef *table = lfirst(cell);

		if (table->restrictions != NIL && !is_indexed(table))
			inspection->unindexed =
				lappend_oid(inspection->unindexed, table->relid);
	}
	return false;
}

static Inspection
inspect(const Label *label)
{
	Inspection inspection = {.label = label};
	ErrorData *error = subxact_try(inspect_step, &inspection);

	if (error)
		inspection.bypass_reason = error->message;
	return inspection;
}

static char *
key_text(const Label *label)
{
	List *names = NIL;

	for (int i = 0; i < label->options.key_count; i++)
	{
		char *name = get_attname(label->relid, label->key_attnos[i], true);

		names = lappend(names, name ? name : "");
	}
	return join_names(names);
}

static CacheSlot
find_cache(Oid relid)
{
	return segment_attached ? registry_find(source_id_of_relation(relid)) :
							  (CacheSlot){0};
}

static char *
explain_missing_filter(const Label *label)
{
	CacheSlot cache = find_cache(label->relid);
	int64 keys = cache.generation != 0 ? filter_refused_keys(cache) : 0;

	if (!label->options.bloom || keys == 0)
		return NULL;
	return psprintf("a Bloom filter for about " INT64_FORMAT
					" rows does not fit "
					"in the filters' share of cachethru.memory",
					keys);
}

Datum
cachethru_definitions(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, label_read_all())
	{
		Label *label = lfirst(cell);
		const char *reason = inspect(label).bypass_reason;
		const char *no_filter = explain_missing_filter(label);
		NullableDatum options[OPTION_ARGUMENTS];
		Row row = row_for(label->relid);

		add_text(&row, key_text(label));
		label->options.bloom &= !no_filter;
		options_to_arguments(&label->options, options);
		for (int i = 0; i < OPTION_ARGUMENTS; i++)
			add(&row, options[i].value, options[i].isnull);
		add_text(&row, reason ? "bypassed" : "active");
		add_text(&row, reason ? reason : no_filter);
		emit(fcinfo, &row);
	}
	return (Datum) 0;
}

Datum
cachethru_dependencies(PG_FUNCTION_ARGS)
{
	static const char *const scope_names[] = {
		[SCOPE_KEY] = "key", [SCOPE_JOIN] = "join", [SCOPE_ALL] = "all"};
	ListCell *label;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(label, label_read_all())
	{
		Inspection inspection = inspect(lfirst(label));
		const Definition *definition = inspection.definition;

		if (!definition)
			continue;
		subxact_try(find_unindexed, &inspection);
		foreach(cell, definition->analysis.dependencies)
		{
			const Dependency *dependency = lfirst(cell);
			Row row = row_for(definition->source->relid);

			add(&row, ObjectIdGetDatum(dependency->relid), false);
			add_text(&row, scope_names[dependency->scope]);
			add(&row,
				BoolGetDatum(
					list_member_oid(inspection.unindexed, dependency->relid)),
				false);
			emit(fcinfo, &row);
		}
	}
	return (Datum) 0;
}

/* Counts of entries and negative hits say something of what a source holds. */
static bool
may_see_stats(Oid relid)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		   (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(relid)) &&
			compat_owns_relation(relid, GetUserId()));
}

Datum
cachethru_stats(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (segment_attached)
		pendingcounts_flush();
	foreach(cell, label_read_all())
	{
		Oid relid = ((Label *) lfirst(cell))->relid;
		CacheSlot cache = find_cache(relid);
		bool is_used = cache.generation != 0;
		Row row = row_for(relid);

		if (!may_see_stats(relid))
			continue;
		for (Counter counter = 0; counter < COUNTER_COUNT; counter++)
		{
			int64 count = is_used ? registry_read(cache.number, counter) : 0;

			if (counter == COUNTER_LOAD_TIME)
				add(&row, Float8GetDatum((double) count / 1000), false);
			else if (counter <= COUNTER_LOADED_KEYS ||
					 counter >= COUNTER_ENTRIES)
				add_integer(&row, count);
		}
		add(&row, BoolGetDatum(is_used && filter_is_ready(cache)), false);
		add(&row,
			TimestampTzGetDatum(is_used ? registry_reset_time(cache.number) :
										  0),
			!is_used);
		emit(fcinfo, &row);
	}
	return (Datum) 0;
}

static void
emit_bypasses(FunctionCallInfo fcinfo, Oid relid, CacheSlot cache)
{
	for (BypassReason reason = BYPASS_NONE + 1; reason < BYPASS_REASON_COUNT;
		 reason++)
	{
		int64 count = registry_read(cache.number, COUNTER_REASONS + reason);
		Row row;

		if (count == 0)
			continue;
		row = row_for(relid);
		add_text(&row, reason_text(reason));
		add_integer(&row, count);
		add_text(&row, reason_advice(reason));
		emit(fcinfo, &row);
	}
}

Datum
cachethru_bypasses(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (segment_attached)
		pendingcounts_flush();
	foreach(cell, label_list_sources())
	{
		CacheSlot cache = find_cache(lfirst_oid(cell));

		if (cache.generation != 0 && may_see_stats(lfirst_oid(cell)))
			emit_bypasses(fcinfo, lfirst_oid(cell), cache);
	}
	return (Datum) 0;
}

/* In milliseconds. */
Datum
cachethru_time_saved(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	CacheSlot cache = find_cache(relid);

	/* Zero and not NULL, for a source that was dropped since it was listed. */
	if (cache.generation == 0 || !may_see_stats(relid))
		PG_RETURN_FLOAT8(0);
	PG_RETURN_FLOAT8(savings_estimate(cache.number) / 1000);
}

Datum
cachethru_memory_usage(PG_FUNCTION_ARGS)
{
	StoreUsage usage;
	Row row = {0};

	InitMaterializedSRF(fcinfo, 0);
	if (!segment_attached)
		return (Datum) 0;
	usage = store_usage();
	add_integer(&row, (int64) segment_size());
	add_integer(&row, usage.entry_space);
	add_integer(&row, usage.used_bytes);
	add_integer(&row, usage.entry_space - usage.used_bytes);
	add_integer(&row, usage.index_bytes);
	add_integer(&row, usage.history_bytes);
	add_integer(&row, (int64) stamps_memory());
	add_integer(&row, (int64) filter_memory());
	add_integer(&row, (int64) filter_memory_used());
	add_integer(&row, usage.entries);
	add_integer(&row, usage.negative_entries);
	add_integer(&row, usage.max_entries);
	add_integer(&row, (int64) store_max_value_size());
	add_integer(&row, registry_capacity());
	emit(fcinfo, &row);
	return (Datum) 0;
}

Datum
cachethru_progress(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, segment_attached ? progress_list() : NIL)
	{
		const Progress *progress = lfirst(cell);
		Row row = {0};

		if (!may_see_stats(source_id_relation(progress->source)))
			continue;
		add(&row, Int32GetDatum(progress->pid), false);
		add(&row, ObjectIdGetDatum(source_id_relation(progress->source)),
			false);
		add_text(&row, progress->phase == PHASE_WARMING ? "warming" :
														  "building filter");
		add_integer(&row, progress->done);
		add_integer(&row, progress->total);
		emit(fcinfo, &row);
	}
	return (Datum) 0;
}
