/*
 * transaction.c
 *		What happens as a transaction ends, and in what order.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "utils/memutils.h"

#include "catalog/ddlstamps.h"
#include "catalog/definition.h"
#include "catalog/follow.h"
#include "catalog/notes.h"
#include "catalog/transaction.h"
#include "compat.h"
#include "shmem/jobs.h"
#include "shmem/progress.h"
#include "shmem/store.h"
#include "shmem/tally.h"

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
transaction_schedule(Cleanup cleanup, Oid database, Oid relid)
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
transaction_has_invalidated(Oid relid)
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
transaction_start_jobs(const Label *label)
{
	if (!segment_attached)
		return;
	(void) registry_claim(label->relid);
	if (label->options.bloom)
		transaction_schedule(CLEANUP_START_FILTER, MyDatabaseId, label->relid);
	if (options_keep_loaded(&label->options))
		transaction_schedule(CLEANUP_START_REFRESH, MyDatabaseId, label->relid);
}

static void
run_cleanup(const Scheduled *item, bool is_commit)
{
	CacheId cache;

	if (item->cleanup ==
		(is_commit ? CLEANUP_RELEASE_ON_COMMIT : CLEANUP_RELEASE_ON_ABORT))
		segment_release_caches(item->database, item->relid);
	if (!is_commit || item->cleanup == CLEANUP_TIME_INVALIDATION ||
		(cache = registry_find(item->database, item->relid)).generation == 0)
		return;

	if (item->cleanup == CLEANUP_EMPTY_ON_COMMIT)
		store_empty_cache(cache);
	else if (item->cleanup == CLEANUP_START_FILTER)
		jobs_request(cache, JOB_FILTER, 0);
	else if (item->cleanup == CLEANUP_START_REFRESH)
		jobs_request(cache, JOB_REFRESH, 0);
}

/* Finish what a subtransaction and those within it scheduled. */
static void
run_cleanups(SubTransactionId since, bool is_commit)
{
	while (scheduled && scheduled->subtransaction >= since)
	{
		Scheduled *item = scheduled;

		scheduled = item->next;
		run_cleanup(item, is_commit);
	}
}

static void
time_invalidations(void)
{
	for (Scheduled *item = scheduled; item; item = item->next)
	{
		CacheId cache;

		if (item->cleanup == CLEANUP_TIME_INVALIDATION &&
			(cache = registry_claim(item->relid)).generation != 0)
			registry_note_invalidation(cache.number);
	}
}

static void
before_commit(bool is_prepare)
{
	follow_before_commit();
	if (!segment_attached)
		return;
	stamps_set_floor();
	time_invalidations();
	notes_stamp();
	ddlstamps_stamp(is_prepare);
}

static void
after_end(bool is_commit)
{
	if (segment_attached)
		tally_end_transaction();
	progress_end();
	run_cleanups(InvalidSubTransactionId, is_commit);
	notes_end_transaction();
	follow_end_subtransaction(InvalidSubTransactionId);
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
	follow_end_subtransaction(subtransaction);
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
