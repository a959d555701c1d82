/*
 * cleanups.c
 *		Work on shared memory that waits for the end of a transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"

#include "define/cleanups.h"
#include "define/twophase.h"
#include "shmem/jobs.h"
#include "shmem/release.h"
#include "shmem/segment.h"
#include "shmem/store.h"
#include "util/subxact.h"

#define RECENT_ITEMS 8

/* Housekeeping only: the stamps are what keep old entries from being served. */
typedef struct Scheduled
{
	Cleanup cleanup;
	SourceId source; /* may be a database, for CLEANUP_RELEASE_ON_COMMIT */
	SubTransactionId subtransaction;
	struct Scheduled *next;
} Scheduled;

/* The latest comes first. */
static Scheduled *scheduled;

void
cleanups_schedule(Cleanup cleanup, SourceId source)
{
	Scheduled *item;

	Assert(IsTransactionState());

	if (!segment_attached)
		return;

	/* A loop that invalidates key after key schedules the same few things. */
	item = scheduled;
	for (int i = 0; item && i < RECENT_ITEMS; item = item->next, i++)
	{
		if (item->cleanup == cleanup && item->source == source)
			return;
	}
	item = MemoryContextAlloc(TopTransactionContext, sizeof(Scheduled));
	*item =
		(Scheduled){cleanup, source, GetCurrentSubTransactionId(), scheduled};
	scheduled = item;
}

/* Has this transaction called cache_invalidate() on the source? */
bool
cleanups_has_invalidated(SourceId source)
{
	for (Scheduled *item = scheduled; item; item = item->next)
	{
		if (item->cleanup == CLEANUP_TIME_INVALIDATION &&
			item->source == source)
			return true;
	}
	return false;
}

/* Have the background work of a new definition start once it commits. */
void
cleanups_start_jobs(const Label *label)
{
	if (!segment_attached)
		return;
	(void) registry_claim(source_id_of_relation(label->relid));
	cleanups_schedule(CLEANUP_KEEP_SLOT, source_id_of_relation(label->relid));
	if (label->options.bloom)
		cleanups_schedule(CLEANUP_START_FILTER,
						  source_id_of_relation(label->relid));
	if (options_keep_loaded(&label->options))
		cleanups_schedule(CLEANUP_START_REFRESH,
						  source_id_of_relation(label->relid));
}

/* Once a prepared transaction has ended, the label says what to do. */
static bool
schedule_for_outcome(void *argument)
{
	Oid relid = *(Oid *) argument;
	Label *label = label_read(relid);

	if (label)
		cleanups_start_jobs(label);
	else
		cleanups_schedule(CLEANUP_RELEASE_ON_COMMIT,
						  source_id_of_relation(relid));
	return true;
}

/*
 * Call after COMMIT PREPARED or ROLLBACK PREPARED, with the sources that were
 * marked before it.  The outcome stands, so this must not report a failure.
 */
void
cleanups_finish_prepared(List *marked)
{
	ListCell *cell;

	foreach(cell, marked)
	{
		if (!twophase_is_marked(lfirst_oid(cell)))
			(void) subxact_try(schedule_for_outcome, &lfirst_oid(cell));
	}
}

static inline bool
needs_slot(const Scheduled *item)
{
	return item->cleanup == CLEANUP_KEEP_SLOT ||
		   item->cleanup == CLEANUP_START_FILTER ||
		   item->cleanup == CLEANUP_START_REFRESH;
}

/*
 * Discard the work for caches that this transaction went on to drop.  At a
 * PREPARE the outcome is not known yet, so work that depends on it is left to
 * cleanups_finish_prepared().
 */
static void
discard_unneeded(bool is_prepare)
{
	Scheduled **link = &scheduled;

	while (*link)
	{
		const Scheduled *item = *link;
		bool is_postponed =
			is_prepare &&
			(needs_slot(item) || item->cleanup == CLEANUP_RELEASE_ON_COMMIT);

		if (is_postponed)
			twophase_mark(source_id_relation(item->source));
		if (is_postponed ||
			(needs_slot(item) &&
			 !label_read_unparsed(source_id_relation(item->source))))
			*link = item->next;
		else
			link = &(*link)->next;
	}
}

/* The store is searched once for all the caches that lose their entries. */
static void
remove_entries(const Scheduled *end, bool is_commit)
{
	Cleanup release =
		is_commit ? CLEANUP_RELEASE_ON_COMMIT : CLEANUP_RELEASE_ON_ABORT;
	CacheSet released = {0};
	CacheSet emptied = {0};

	for (const Scheduled *item = scheduled; item != end; item = item->next)
	{
		if (item->cleanup == release)
			release_begin(item->source, &released);
		else if (is_commit && item->cleanup == CLEANUP_EMPTY_ON_COMMIT)
			cacheset_add(&emptied, registry_find(item->source));
	}
	store_empty_caches(&emptied);
	release_finish(&released);
}

static void
start_job(const Scheduled *item)
{
	CacheSlot cache = registry_claim(item->source);

	Assert(needs_slot(item));

	if (item->cleanup == CLEANUP_START_FILTER)
		jobs_request(cache, JOB_FILTER, 0);
	else if (item->cleanup == CLEANUP_START_REFRESH)
		jobs_request(cache, JOB_REFRESH, 0);
}

/*
 * Finish what a subtransaction and those within it scheduled.  Jobs come last,
 * since a cache that was dropped and created again has just lost its slot.
 */
void
cleanups_run(SubTransactionId since, bool is_commit)
{
	Scheduled *end = scheduled;

	Assert(!is_commit || since == InvalidSubTransactionId);

	while (end && end->subtransaction >= since)
		end = end->next;
	if (end != scheduled)
		remove_entries(end, is_commit);
	for (; scheduled != end; scheduled = scheduled->next)
	{
		if (is_commit && needs_slot(scheduled))
			start_job(scheduled);
	}
}

static void
time_invalidations(void)
{
	for (Scheduled *item = scheduled; item; item = item->next)
	{
		CacheSlot cache;

		if (item->cleanup == CLEANUP_TIME_INVALIDATION &&
			(cache = registry_claim(item->source)).generation != 0)
			registry_note_invalidation(cache.number);
	}
}

void
cleanups_before_commit(bool is_prepare)
{
	Assert(IsTransactionState());
	Assert(segment_attached);

	discard_unneeded(is_prepare);
	time_invalidations();
}
