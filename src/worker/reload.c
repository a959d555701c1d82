/*
 * reload.c
 *		Loading entries again in the background, on request or on a schedule.
 *
 * The source is the owner's code.  It runs as the owner for a shared entry and
 * as the entry's own role otherwise, in a security-restricted operation
 * (invariant 14).  An entry from before any DDL is left alone: reloading it
 * would let the owner run new code as someone who only ever read the old.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"

#include "lookup/entry.h"
#include "lookup/key.h"
#include "lookup/lookup.h"
#include "lookup/reloadinfo.h"
#include "util/compat.h"
#include "util/runas.h"
#include "worker/worker.h"

/* An entry stops being refreshed after this many periods with no reader. */
#define IDLE_REFRESHES 5
#define IDLE_REFRESHES_KEYLESS PG_UINT8_MAX

typedef struct Reloading
{
	const Job *job;
	CacheOptions options;
	bool is_cached;	  /* the source still has a cache */
	uint64 started;	  /* an entry loaded since then will do; see store_time() */
	bool was_blocked; /* by DDL or an invalidation that is still committing */

	/* The entry being reloaded; with no key, the one the owner would get. */
	StoreKey *key;
	EntryRef entry;
	ReloadInfo *info;
	uint8 idle_refreshes;
} Reloading;

static void
read_options(void *argument)
{
	Reloading *reloading = argument;
	Label *label = label_read(source_id_relation(reloading->job->source));

	reloading->is_cached = label != NULL;
	if (label)
		reloading->options = label->options;
}

/*
 * Take on the role and settings that the entry was loaded with.  The caller
 * restores the role with runas_end(), and the settings by ending its GUC nest
 * level.
 */
static SavedRole
become_reader(const Reloading *reloading)
{
	const ReloadInfo *info = reloading->info;
	bool is_shared = !info || !OidIsValid(info->role);
	Oid role = is_shared ?
				   relation_owner(source_id_relation(reloading->job->source)) :
				   info->role;

	Assert(compat_holds_lock(source_id_relation(reloading->job->source),
							 AccessShareLock));

	if (info)
		reloadinfo_apply_settings(info);
	(void) set_config_option(
		"session_authorization",
		GetUserNameFromId(is_shared ? role : info->session_role, false),
		PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, ERROR, false);
	return runas_begin(role, SECURITY_RESTRICTED_OPERATION);
}

static void
load_as_reader(Reloading *reloading)
{
	Lookup lookup;
	Request request;

	Assert(InSecurityRestrictedOperation());

	request_begin(&request,
				  reader_open(source_id_relation(reloading->job->source)),
				  FORM_ROWS, PURPOSE_RELOAD);
	request.idle_refreshes = reloading->idle_refreshes;
	if (reloading->info)
		request.setter = reloading->info->setter;
	if (!request.verdict.may_store)
	{
		reloading->was_blocked |= request.verdict.is_permitted &&
								  !reader_standing_bypass(request.definition);
		return;
	}

	if (!reloading->key)
	{
		EntryRef entry;

		key_begin(&lookup, 0);
		if (request.definition->analysis.source.key_count > 0 ||
			(key_encode(&request, &lookup) && store_find(&lookup.key, &entry) &&
			 reloadinfo_is_backing_off(reloadinfo_read(&entry))))
			return;
	}
	else if (!key_decode(&request, reloading->key, &lookup) ||
			 entry_check(&request, &lookup, &reloading->entry) < ENTRY_EXPIRED)
		return;

	/* Another process may have loaded it since the job began. */
	request.not_before = reloading->started;
	lookup_answer(&request, &lookup, 1);
}

static void
run_reload(void *argument)
{
	Reloading *reloading = argument;
	int settings_level = NewGUCNestLevel();
	SavedRole worker;

	reader_lock(source_id_relation(reloading->job->source));
	if (label_read(source_id_relation(reloading->job->source)))
	{
		worker = become_reader(reloading);
		load_as_reader(reloading);
		runas_end(worker);
	}
	AtEOXact_GUC(false, settings_level);
}

static void
reload(Reloading *reloading)
{
	/* A load that takes longer than its lifetime could not be stored. */
	int64 timeout = Max(Max(reloading->options.ttl, reloading->options.hot_ttl),
						cachethru_wait_timeout);
	ErrorData *error =
		worker_transact(run_reload, reloading, (int) Min(timeout, INT_MAX));

	if (!error || !reloading->key ||
		error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		return;

	/* The role may no longer read the source, so stop serving the old value. */
	if (error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE)
		store_remove(reloading->key, reloading->entry.header.loaded_at);
	else
		reloadinfo_record_failure(reloading->key, error->message,
								  reloading->options.ttl);
}

/*
 * Make the key's entry the one to reload.  Returns false if it is gone, has no
 * ReloadInfo, or failed to load too recently to try again.
 */
static bool
find_entry(Reloading *reloading, StoreKey *key, EntryRef *entry)
{
	reloading->key = key;
	if (!key || !store_find(key, entry))
		return false;
	reloading->entry = *entry;
	reloading->info = reloadinfo_read(entry);
	return reloading->info && !reloadinfo_is_backing_off(reloading->info);
}

/* Reload the expired keys that readers ask for, until there are no more. */
void
reload_entries(const Job *job, WorkerSlot slot)
{
	MemoryContext context = CurrentMemoryContext;
	uint64 hash = 0;

	Assert(job->kind == JOB_RELOAD);

	while (jobs_next_reload(slot, &hash))
	{
		Reloading reloading = {.job = job,
							   .started = store_time(GetCurrentTimestamp())};
		EntryRef entry;

		if (!worker_transact(read_options, &reloading, 0) &&
			find_entry(&reloading, store_key_by_hash(job->cache, hash),
					   &entry) &&
			entry_has_expired(&entry.header))
			reload(&reloading);
		MemoryContextReset(context);
	}
}

/* Returns whether the entry is still in use. */
static bool
refresh_entry(Reloading *reloading, StoreKey *key)
{
	int limit = reloading->options.key_count == 0 ? IDLE_REFRESHES_KEYLESS :
													IDLE_REFRESHES;
	EntryRef entry;
	int idle;

	if (!find_entry(reloading, key, &entry))
		return reloading->info != NULL;

	/* Keyless entries are pinned, so eviction would never clear these away. */
	if (entry_is_dead(&reloading->options, &entry.header))
	{
		store_remove(key, entry.header.loaded_at);
		return false;
	}
	idle = entry.link.reads > 0 ? 0 : reloading->info->idle_refreshes + 1;
	if (idle > limit)
		return reloading->options.key_count == 0;

	reloading->idle_refreshes = idle;
	if (entry.header.loaded_at < reloading->started)
		reload(reloading);
	return true;
}

/* One pass over a cache's entries.  It schedules the next, if there is need. */
bool
refresh_entries(const Job *job)
{
	TimestampTz started = GetCurrentTimestamp();
	Reloading reloading = {.job = job, .started = store_time(started)};
	MemoryContext entry_context = AllocSetContextCreate(
		CurrentMemoryContext, "cachethru entry", ALLOCSET_DEFAULT_SIZES);
	bool is_in_use;
	List *keys;
	ListCell *cell;

	Assert(job->kind == JOB_REFRESH);

	if (worker_transact(read_options, &reloading, 0))
		return false;
	if (!reloading.is_cached || reloading.options.refresh_every == 0)
		return true;

	keys = store_list_keys(job->cache);
	MemoryContextSwitchTo(entry_context);
	is_in_use = reloading.options.key_count == 0;
	foreach(cell, keys)
	{
		reloading.info = NULL;
		is_in_use |= refresh_entry(&reloading, lfirst(cell));
		MemoryContextReset(entry_context);
	}

	/* A keyless cache is kept loaded whether or not anyone reads it. */
	if (reloading.options.key_count == 0)
	{
		reloading.key = NULL;
		reloading.info = NULL;
		reloading.idle_refreshes = 0;
		reload(&reloading);
	}
	if (is_in_use)
		jobs_request(job->cache, JOB_REFRESH,
					 TimestampTzPlusMilliseconds(
						 started, reloading.options.refresh_every));

	/* Retry a blocked keyless cache, or it stays empty for a whole period. */
	return !reloading.was_blocked || reloading.options.key_count > 0;
}
