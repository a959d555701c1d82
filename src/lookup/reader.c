/*
 * reader.c
 *		Whether, and against which words, a cache may be read right now.
 *
 * Locks, privileges and the bypass rules do not depend on the key, so they are
 * checked once, and the verdict is kept until anything it rests on changes.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xlog.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/timestamp.h"

#include "lookup/bypass.h"
#include "lookup/reader.h"
#include "shmem/filter.h"
#include "util/compat.h"

/* Under a stream of invalidations, bypass rather than analyze for ever. */
#define MAX_ATTEMPTS 4

static Reader *
create_reader(Definition *definition)
{
	static bool have_warned = false;
	MemoryContext caller = MemoryContextSwitchTo(definition->context);
	Reader *reader = palloc0(sizeof(Reader));

	reader->definition = definition;
	reader->key_seed = hash_step(segment_seed, definition->source->id);
	reader->loader.definition = definition;
	variant_init(&reader->variants, &definition->analysis);
	MemoryContextSwitchTo(caller);

	if (!segment_attached && !have_warned)
		ereport(
			WARNING,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("cachethru is not preloaded, so every lookup reads its "
					"source"),
			 errhint("Add cachethru to shared_preload_libraries and restart "
					 "the server.")));
	have_warned = true;
	return reader;
}

/*
 * Lock a source, and return whether the lock is new.  Accept invalidation
 * messages either way, so as to notice a REVOKE as a new query would.
 */
bool
reader_lock(Oid relid)
{
	bool is_new = !compat_holds_lock(relid, AccessShareLock);

	if (is_new)
		LockRelationOid(relid, AccessShareLock);
	AcceptInvalidationMessages();
	return is_new;
}

/*
 * Lock the relations beneath the source, as the plain query would, unless the
 * current verdict was reached with them locked.
 */
static Reader *
lock_dependencies(Oid relid)
{
	Definition *definition;
	List *relations;

	Assert(compat_holds_lock(relid, AccessShareLock));
	definition = definition_find(relid);
	if (!definition)
		return NULL;
	if (definition->reader &&
		definition->reader->inputs.epoch == xact_state->epoch)
		return definition->reader;

	relations = definition->analysis.relations;
	for (int i = 1; i < list_length(relations); i++)
		LockRelationOid(list_nth_oid(relations, i), AccessShareLock);

	if (!definition->reader)
		definition->reader = create_reader(definition);
	return definition->reader;
}

/*
 * Returns false unless the snapshot sees all DDL on the source as finished, and
 * this backend has received its invalidation messages (invariant 6).
 */
static bool
read_ddl_words(Reader *reader, Snapshot snapshot)
{
	List *words = reader->definition->ddl_words;
	uint64 fingerprint = reader->definition->analysis.fingerprint;
	DdlReading reading = {reader->inputs.ddl_activity, 0, fingerprint,
						  fingerprint};
	ListCell *cell;

	foreach(cell, words)
	{
		uint64 word = pg_atomic_read_u64((StampWord *) lfirst(cell));

		if (!stamp_is_settled(word, &reader->verdict.bounds, snapshot))
			return false;
		reading.newest_word = Max(reading.newest_word, word);
		reading.digest = hash_step(reading.digest, word);

		/*
		 * The first word stands for functions, types and the like, whose
		 * changes leave a Bloom filter good.
		 */
		if (foreach_current_index(cell) > 0)
			reading.filter_tag = hash_step(reading.filter_tag, word) | 1;
	}

	if (reading.digest != reader->last_ddl_reading.digest)
	{
		foreach(cell, words)
		{
			if (stamps_ddl_is_committing(lfirst(cell)))
				return false;
		}
		pg_memory_barrier();
		AcceptInvalidationMessages();
	}
	reader->last_ddl_reading = reading;
	return true;
}

/* With many partitions there are many words, so the last reading is reused. */
static bool
catch_up_with_ddl(Reader *reader, Snapshot snapshot)
{
	const DdlReading *last = &reader->last_ddl_reading;
	Verdict *verdict = &reader->verdict;

	if ((last->digest == 0 || last->activity != reader->inputs.ddl_activity ||
		 !stamp_is_before(last->newest_word, &verdict->bounds)) &&
		!read_ddl_words(reader, snapshot))
		return false;

	verdict->digest = last->digest;
	if (reader->definition->has_filter && reader->definition->is_valid)
	{
		verdict->filter_tag = last->filter_tag;
		filter_demand(reader->cache, verdict->filter_tag);
	}
	return true;
}

/* Why the cache is bypassed for everyone, if it is. */
BypassReason
reader_standing_bypass(const Definition *definition)
{
	Snapshot snapshot = GetActiveSnapshot();
	SnapshotBounds bounds = stamp_bounds(snapshot);
	CacheSlot cache =
		definition->reader ? definition->reader->cache : (CacheSlot){0};

	if (segment_attached && !registry_is_current(cache))
		cache = registry_claim(definition->source->id);
	return bypass_for_cache(definition, cache, snapshot, &bounds);
}

/* Also sets the verdict's digest, if the cache may be used. */
static BypassReason
find_bypass(Reader *reader, Snapshot snapshot, BypassReason access)
{
	const SnapshotBounds *bounds = &reader->verdict.bounds;
	BypassReason reason = bypass_for_caller(reader->definition, reader->cache,
											snapshot, bounds, access);

	if (reason)
		return reason;
	if (!catch_up_with_ddl(reader, snapshot))
		return BYPASS_UNSEEN_DDL;
	if (!stamp_is_settled(reader->inputs.whole_word, bounds, snapshot))
		return BYPASS_UNSEEN_INVALIDATION;
	return BYPASS_NONE;
}

/* A TTL entry's age counts from the start of the transaction that loads it. */
static bool
load_could_be_stored(const Reader *reader)
{
	const Definition *definition = reader->definition;
	TimestampTz started = GetCurrentTransactionStartTimestamp();

	if (definition->options->is_exact)
		return true;
	if (xact_state->snapshot_is_imported || IsParallelWorker())
		return false;

	/* A remote server keeps one snapshot for the whole of our transaction. */
	return !(definition->analysis.reads_foreign ||
			 definition->analysis.reads_unknown) ||
		   started > registry_invalidation_time(reader->cache.number);
}

static void
attach_counters(Reader *reader)
{
	if (segment_attached && !registry_is_current(reader->cache))
	{
		reader->cache = registry_claim(reader->definition->source->id);
		reader->pending_xact = 0;
	}
	if (reader->pending_xact != xact_state->number)
	{
		reader->pending = pendingcounts_open(reader->cache);
		reader->pending_xact = xact_state->number;
	}
}

static void
compute_verdict(Reader *reader, Snapshot snapshot, uint64 epoch)
{
	static uint64 verdict_count = 0;
	const Definition *definition = reader->definition;
	VerdictInputs *now = &reader->inputs;
	Verdict *verdict = &reader->verdict;
	BypassReason access;

	/* Until the epoch is set at the end, an error leaves no verdict behind. */
	*now = (VerdictInputs){.xmin = snapshot->xmin,
						   .xmax = snapshot->xmax,
						   .running_count = snapshot->xcnt,
						   .snapshot_type = snapshot->snapshot_type,
						   .command = GetCurrentCommandId(false),
						   .role = GetUserId(),
						   .enabled = cachethru_enabled};
	if (segment_attached)
	{
		now->ddl_activity = pg_atomic_read_u64(stamps_ddl_activity);
		pg_read_barrier();
		now->whole_word = pg_atomic_read_u64(definition->whole_word);
	}
	attach_counters(reader);

	access = privileges_check(definition, &reader->privileges);
	*verdict = (Verdict){.is_permitted = access == BYPASS_NONE,
						 .bounds = stamp_bounds(snapshot)};
	verdict->bypass = find_bypass(reader, snapshot, access);
	verdict->may_store = !verdict->bypass && load_could_be_stored(reader);
	verdict->digest = hash_step(verdict->digest, now->whole_word);
	Assert(verdict->bypass || (verdict->is_permitted && segment_attached));

	reader->verdict_number = ++verdict_count;
	now->epoch = epoch;
}

/*
 * Returns a reader whose verdict holds for the active snapshot and the current
 * role.  Call reader_lock() first.  Returns NULL if there is no cache.
 */
Reader *
reader_try_open(Oid relid)
{
	Snapshot snapshot;
	Reader *reader = NULL;

	if (!ActiveSnapshotSet())
		elog(ERROR, "cachethru was called with no active snapshot");
	snapshot = GetActiveSnapshot();

	for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++)
	{
		if (!(reader = lock_dependencies(relid)))
			return NULL;
		if (!reader_is_current(reader))
			compute_verdict(reader, snapshot, xact_state->epoch);
		if (reader->definition->is_valid)
			break;
	}
	if (!reader->definition->is_valid)
	{
		reader->verdict = (Verdict){.bypass = BYPASS_UNSEEN_DDL};
		reader->inputs.epoch = 0;
	}
	return reader;
}

/* The same, but raises an error if there is no cache or it has lost its key. */
Reader *
reader_open(Oid relid)
{
	Reader *reader = reader_try_open(relid);

	if (!reader)
		label_report_missing(relid);
	else if (reader->definition->analysis.refusal.message &&
			 source_has_dropped_key(reader->definition->source))
		analysis_require_cacheable(&reader->definition->analysis);
	return reader;
}

/* One that bypasses, for a plan whose cache has gone or has another key now. */
Reader *
reader_open_uncached(Oid relid, List *key_attnos)
{
	Reader *reader = create_reader(definition_uncached(relid, key_attnos));

	reader->verdict.bypass = BYPASS_UNSEEN_DDL;
	reader->pending = pendingcounts_open(reader->cache);
	return reader;
}
