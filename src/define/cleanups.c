/*
 * cleanups.c
 *		What happens as a transaction ends, and in what order.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/memutils.h"

#include "define/cleanups.h"
#include "define/definition.h"
#include "define/repair.h"
#include "define/twophase.h"
#include "invalidate/ddlstamps.h"
#include "invalidate/notes.h"
#include "shmem/jobs.h"
#include "shmem/pendingcounts.h"
#include "shmem/progress.h"
#include "shmem/store.h"
#include "util/compat.h"
#include "util/subxact.h"

#define RECENT_ITEMS 8

/* Housekeeping only: the stamps are what keep old entries from being served. */
typedef struct Scheduled
{
	Cleanup cleanup;
	Oid database;
	Oid relid; /* invalid for all of the database's caches */
	SubTransactionId subtransaction;
	struct Scheduled *next;
} Scheduled;

bool transaction_has_written = false;
bool transaction_snapshot_is_imported = false;

/* The latest comes first. */
static Scheduled *scheduled;

static ExecutorCheckPerms_hook_type next_check_perms_hook;

void
cleanups_schedule(Cleanup cleanup, Oid database, Oid relid)
{
	Scheduled *item;

	if (!segment_attached)
		return;

	/* A loop that invalidates key after key schedules the same few things. */
	item = scheduled;
	for (int i = 0; item && i < RECENT_ITEMS; item = item->next, i++)
	{
		if (item->cleanup == cleanup && item->database == database &&
			item->relid == relid)
			return;
	}
	item = MemoryContextAlloc(TopTransactionContext, sizeof(Scheduled));
	*item = (Scheduled){cleanup, database, relid, GetCurrentSubTransactionId(),
						scheduled};
	scheduled = item;
}

/* Has this transaction called cache_invalidate() on the source? */
bool
cleanups_has_invalidated(Oid relid)
{
	for (Scheduled *item = scheduled; item; item = item->next)
	{
		if (item->cleanup == CLEANUP_TIME_INVALIDATION && item->relid == relid)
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
	(void) registry_claim(label->relid);
	cleanups_schedule(CLEANUP_KEEP_RECORD, MyDatabaseId, label->relid);
	if (label->options.bloom)
		cleanups_schedule(CLEANUP_START_FILTER, MyDatabaseId, label->relid);
	if (options_keep_loaded(&label->options))
		cleanups_schedule(CLEANUP_START_REFRESH, MyDatabaseId, label->relid);
}

static bool
settle_prepared(void *argument)
{
	Oid relid = *(Oid *) argument;
	Label *label = label_read(relid);

	if (label)
		cleanups_start_jobs(label);
	else
		cleanups_schedule(CLEANUP_RELEASE_ON_COMMIT, MyDatabaseId, relid);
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
			(void) subxact_try(settle_prepared, &lfirst_oid(cell));
	}
}

static inline bool
needs_record(const Scheduled *item)
{
	return item->cleanup == CLEANUP_KEEP_RECORD ||
		   item->cleanup == CLEANUP_START_FILTER ||
		   item->cleanup == CLEANUP_START_REFRESH;
}

/*
 * A cache may have been created and dropped in any order, and the catalog has
 * the result.  After a PREPARE, there is none until the transaction finishes.
 */
static void
settle_cleanups(bool is_prepare)
{
	Scheduled **link = &scheduled;

	while (*link)
	{
		const Scheduled *item = *link;
		bool is_postponed =
			is_prepare &&
			(needs_record(item) || item->cleanup == CLEANUP_RELEASE_ON_COMMIT);

		if (is_postponed)
			twophase_mark(item->relid);
		if (is_postponed ||
			(needs_record(item) && !label_read_unparsed(item->relid)))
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
	CacheSet retired = {0};
	CacheSet emptied = {0};

	for (const Scheduled *item = scheduled; item != end; item = item->next)
	{
		if (item->cleanup == release)
			segment_retire_caches(item->database, item->relid, &retired);
		else if (is_commit && item->cleanup == CLEANUP_EMPTY_ON_COMMIT)
			cacheset_add(&emptied, registry_find(item->database, item->relid));
	}
	store_empty_caches(&emptied);
	segment_free_caches(&retired);
}

static void
start_job(const Scheduled *item)
{
	CacheSlot cache = registry_claim(item->relid);

	if (item->cleanup == CLEANUP_START_FILTER)
		jobs_request(cache, JOB_FILTER, 0);
	else if (item->cleanup == CLEANUP_START_REFRESH)
		jobs_request(cache, JOB_REFRESH, 0);
}

/*
 * Finish what a subtransaction and those within it scheduled.  Jobs come last,
 * since a cache that was dropped and created again has just lost its record.
 */
static void
run_cleanups(SubTransactionId since, bool is_commit)
{
	Scheduled *end = scheduled;

	while (end && end->subtransaction >= since)
		end = end->next;
	if (end != scheduled)
		remove_entries(end, is_commit);
	for (; scheduled != end; scheduled = scheduled->next)
	{
		if (is_commit && needs_record(scheduled))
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
			(cache = registry_claim(item->relid)).generation != 0)
			registry_note_invalidation(cache.number);
	}
}

static void
before_commit(bool is_prepare)
{
	repair_before_commit();
	if (!segment_attached)
		return;
	stamps_set_floor();
	settle_cleanups(is_prepare);
	time_invalidations();
	notes_stamp();
	ddlstamps_stamp(is_prepare);
}

static void
after_end(bool is_commit)
{
	if (segment_attached)
		pendingcounts_end_transaction();
	progress_end();
	run_cleanups(InvalidSubTransactionId, is_commit);
	notes_end_transaction();
	repair_end_subtransaction(InvalidSubTransactionId);
	definitions_end_transaction();
	transaction_has_written = false;
	transaction_snapshot_is_imported = false;
}

static void
on_transaction_event(XactEvent event, void *arg)
{
	switch (event)
	{
		case XACT_EVENT_PRE_COMMIT:
		case XACT_EVENT_PRE_PREPARE:
			before_commit(event == XACT_EVENT_PRE_PREPARE);
			break;
		case XACT_EVENT_COMMIT:
		case XACT_EVENT_PARALLEL_COMMIT:
		case XACT_EVENT_PREPARE:
			after_end(true);
			break;
		case XACT_EVENT_ABORT:
		case XACT_EVENT_PARALLEL_ABORT:
			after_end(false);
			break;
		case XACT_EVENT_PARALLEL_PRE_COMMIT:
			break;
	}
}

static void
on_subtransaction_event(SubXactEvent event, SubTransactionId subtransaction,
						SubTransactionId parent, void *arg)
{
	if (event != SUBXACT_EVENT_ABORT_SUB)
		return;

	/* The rollback releases locks that readers count on. */
	definitions_epoch++;
	progress_end();
	run_cleanups(subtransaction, false);
	repair_end_subtransaction(subtransaction);
}

void
transaction_note_write(void)
{
	definitions_epoch++;
	transaction_has_written = true;
}

/* Every query and every COPY passes through here as it starts. */
static bool
notice_writes(COMPAT_CHECK_PERMS_PARAMS)
{
	ListCell *cell;

	ddlstamps_only_analyzed = false;
	foreach(cell, permissions)
	{
		if (((CompatPermission *) lfirst(cell))->requiredPerms &
			(ACL_INSERT | ACL_UPDATE | ACL_DELETE))
			transaction_note_write();
	}
	return !next_check_perms_hook ||
		   next_check_perms_hook(COMPAT_CHECK_PERMS_ARGS);
}

void
transaction_init(void)
{
	RegisterXactCallback(on_transaction_event, NULL);
	RegisterSubXactCallback(on_subtransaction_event, NULL);
	next_check_perms_hook = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = notice_writes;
}
