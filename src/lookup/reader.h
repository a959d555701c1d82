/*
 * reader.h
 *		Whether, and against which words, a cache may be read right now.
 */
#ifndef CACHETHRU_READER_H
#define CACHETHRU_READER_H

#include "access/xact.h"
#include "load/load.h"
#include "utils/snapmgr.h"

#include "define/definition.h"
#include "load/variant.h"
#include "lookup/privileges.h"
#include "settings.h"
#include "shmem/pendingcounts.h"

/* What holds for one cache under one snapshot and role. */
typedef struct Verdict
{
	BypassReason bypass; /* none if the cache may be used */
	bool is_permitted;	 /* the caller may read all of the source */
	bool may_store;
	SnapshotBounds bounds;
	uint64 digest; /* of the definition, and the words that all keys share */
	uint64 filter_tag; /* what its Bloom filter must have; zero for none */
} Verdict;

/* All that a verdict rests on. */
typedef struct VerdictInputs
{
	uint64 epoch;
	uint64 ddl_activity;
	uint64 whole_word;

	/* Two snapshots that agree in these see the same transactions. */
	TransactionId xmin;
	TransactionId xmax;
	uint32 running_count;
	SnapshotType snapshot_type;

	CommandId command;
	Oid role;
	bool enabled;
} VerdictInputs;

typedef struct DdlReading
{
	uint64 activity; /* stamps_ddl_activity, read before the words */
	uint64 newest_word;
	uint64 digest; /* zero for no reading */
	uint64 filter_tag;
} DdlReading;

/* The read path's state for one definition, and in its memory. */
typedef struct Reader
{
	Definition *definition;
	VerdictInputs inputs;
	uint64 verdict_number;
	Verdict verdict;

	CacheSlot cache;
	uint64 key_seed;
	PendingCounts *pending;
	uint64 pending_xact;
	bool last_was_rejected; /* by the Bloom filter */

	/* The DDL words as they were when this backend had caught up with them. */
	DdlReading last_ddl_reading;

	PrivilegeMemo privileges;
	Variants variants;
	Loader loader;
	struct SourceFacts *facts; /* for transparent reads; set up when needed */
	List *key_inputs;
} Reader;

extern bool reader_lock(Oid relid);
extern Reader *reader_try_open(Oid relid);
extern Reader *reader_open(Oid relid);
extern Reader *reader_open_uncached(Oid relid, List *key_attnos);
extern BypassReason reader_standing_bypass(const Definition *definition);

/*
 * Does the verdict still hold?  A Reader's pointer is good until its
 * transaction ends; a caller that keeps one checks xact_state->epoch first.
 */
static inline bool
reader_is_current(const Reader *reader)
{
	const VerdictInputs *then = &reader->inputs;
	const Definition *definition = reader->definition;
	Snapshot snapshot = GetActiveSnapshot();

	return then->epoch == xact_state->epoch && then->xmin == snapshot->xmin &&
		   then->xmax == snapshot->xmax &&
		   then->running_count == snapshot->xcnt &&
		   then->snapshot_type == snapshot->snapshot_type &&
		   then->command == GetCurrentCommandId(false) &&
		   then->role == GetUserId() && then->enabled == cachethru_enabled &&
		   (!segment_attached ||
			(then->ddl_activity == pg_atomic_read_u64(stamps_ddl_activity) &&
			 then->whole_word == pg_atomic_read_u64(definition->whole_word))) &&
		   (!definition->analysis.parses_code ||
			definition_is_current(definition));
}

#endif
