/*
 * filterbuild.c
 *		Building a table's Bloom filter.  filter.c has the rules.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "optimizer/plancat.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "analyze/rowkey.h"
#include "load/rowscan.h"
#include "lookup/reader.h"
#include "shmem/filter.h"
#include "shmem/progress.h"
#include "util/unpromised.h"
#include "worker/worker.h"

#define ROWS_BETWEEN_CHECKS 4096

/* The first scan goes by an estimate of the rows, the next by its count. */
#define MAX_SCANS 3

typedef struct Build
{
	const Job *job;
	const Definition *definition;
	List *leaves;
	int64 expected_rows;
	int64 rows;
	int64 unseen_rows; /* by our own snapshot */
	bool is_done;	   /* there is no need to try again */
} Build;

/*
 * Is any process waiting for a lock on a table that we scan?  That is probably
 * DDL waiting for us, and writers would queue behind it, so the build gives up.
 */
static bool
is_blocking_others(const Build *build)
{
	for (int i = 0; i < MaxBackends; i++)
	{
		Oid awaited = unpromised_awaited_relation(GetPGProcByNumber(i));

		if (awaited == source_id_relation(build->job->source) ||
			list_member_oid(build->leaves, awaited))
			return true;
	}
	return false;
}

/*
 * Add the keys of one table or partition, including those of uncommitted and
 * recently dead rows (invariant 12).  Returns false if it had to give up.
 */
static bool
scan_leaf(Build *build, Oid relid, MemoryContext row_context)
{
	const Definition *definition = build->definition;
	const TableRef *source = linitial(definition->analysis.tables);
	Relation table = table_open(relid, NoLock);
	TupleTableSlot *row = table_slot_create(table, NULL);
	RowKey *key = rowkey_compile(source->terms, table);
	bool may_go_on = key != NULL;
	SnapshotData snapshot;
	TableScanDesc scan;

	Assert(CheckRelationLockedByMe(table, AccessShareLock, true));

	InitNonVacuumableSnapshot(snapshot, GlobalVisTestFor(table));
	scan = table_beginscan(table, &snapshot, 0, NULL);
	while (may_go_on && table_scan_getnextslot(scan, ForwardScanDirection, row))
	{
		MemoryContext caller = MemoryContextSwitchTo(row_context);
		uint64 hashes[MAX_KEY_COLUMNS];
		RowKeyResult result = rowkey_hash(key, row, hashes);

		MemoryContextSwitchTo(caller);
		MemoryContextReset(row_context);
		if (result == ROWKEY_HASHED)
			filter_add_scanned(filter_of(build->job->cache),
							   filter_hash(&definition->key_words[0], hashes));
		may_go_on = result != ROWKEY_UNKNOWN;
		build->unseen_rows +=
			!table_tuple_satisfies_snapshot(table, row, GetActiveSnapshot());
		if (++build->rows % ROWS_BETWEEN_CHECKS != 0)
			continue;
		CHECK_FOR_INTERRUPTS();
		progress_report(PHASE_BUILDING_FILTER, build->job->source, build->rows,
						build->expected_rows);
		may_go_on &= !is_blocking_others(build);
	}
	table_endscan(scan);
	ExecDropSingleTupleTableSlot(row);
	table_close(table, NoLock);
	return may_go_on;
}

static int64
estimate_rows(List *leaves)
{
	double total = 0;
	ListCell *cell;

	foreach(cell, leaves)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		BlockNumber pages;
		double rows;
		double visible;

		estimate_rel_size(table, NULL, &pages, &rows, &visible);
		total += rows;
		table_close(table, NoLock);
	}
	return (int64) total;
}

static void
scan_table(Build *build, const FilterBasis *basis)
{
	MemoryContext row_context = AllocSetContextCreate(
		CurrentMemoryContext, "cachethru row", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	build->rows = estimate_rows(build->leaves);
	for (int scans = 0; scans < MAX_SCANS && !build->is_done; scans++)
	{
		build->expected_rows = build->rows;
		build->rows = build->unseen_rows = 0;
		build->is_done =
			!filter_begin(build->job->cache, basis, build->expected_rows);
		if (build->is_done)
			return;

		progress_report(PHASE_BUILDING_FILTER, build->job->source, 0,
						build->expected_rows);
		foreach(cell, build->leaves)
		{
			if (!scan_leaf(build, lfirst_oid(cell), row_context))
				return;
		}
		build->is_done =
			filter_finish(build->job->cache, build->rows, build->unseen_rows);
	}
}

static void
run_build(void *argument)
{
	Build *build = argument;
	const Job *job = build->job;
	FilterBasis basis;
	Reader *reader;
	Label *label;

	/*
	 * This runs as a superuser, and must not run a view's code (invariant 14).
	 * So check the label first: only a table can have a filter.
	 */
	reader_lock(source_id_relation(job->source));
	label = label_read(source_id_relation(job->source));
	reader = label && label->options.bloom ?
				 reader_open(source_id_relation(job->source)) :
				 NULL;
	if (!reader || !reader->definition->has_filter ||
		reader_standing_bypass(reader->definition))
	{
		if (registry_is_current(job->cache))
			filter_release(job->cache);
		build->is_done = true;
		return;
	}
	/* With no tag, DDL is still committing. */
	build->is_done = filter_is_good(job->cache, reader->verdict.filter_tag);
	if (build->is_done || reader->verdict.filter_tag == 0)
		return;

	build->definition = reader->definition;
	build->leaves =
		((TableRef *) linitial(build->definition->analysis.tables))->leaves;
	if (!rowscan_try_lock(build->leaves) || !build->definition->is_valid)
		return;
	basis =
		(FilterBasis){build->definition->name_hash, reader->verdict.filter_tag,
					  relation_word(source_id_relation(job->source)), 0};
	basis.source_stamp = pg_atomic_read_u64(basis.source_word);
	scan_table(build, &basis);
	progress_end();
}

static void
abandon_at_exit(int code, Datum argument)
{
	LWLockReleaseAll();
	filter_abandon(((const Build *) DatumGetPointer(argument))->job->cache);
}

bool
build_filter(const Job *job)
{
	static Build build;
	ErrorData *error;

	Assert(job->kind == JOB_FILTER);

	build.job = job;
	before_shmem_exit(abandon_at_exit, PointerGetDatum(&build));

	error = worker_transact(run_build, &build, 0);

	/*
	 * Retry after a lock conflict.  After any other error, the next reader who
	 * wants the filter asks again.
	 */
	return error ? error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE :
				   build.is_done;
}
