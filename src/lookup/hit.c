/*
 * hit.c
 *		Answering a key without its source.
 *
 * Given a reader's verdict, a hit is: hash the key, read its stamp words, find
 * the entry, compare digests, copy.  It takes no lock, and usually
 * writes nothing to shared memory.
 */
#include "postgres.h"

#include "lookup/bypass.h"
#include "lookup/entry.h"
#include "lookup/hit.h"
#include "lookup/key.h"
#include "lookup/reloadinfo.h"
#include "shmem/filter.h"
#include "shmem/jobs.h"

#define MAX_LOOKS 8

/* Leaves the lookup a miss, with its key encoded, or a bypass. */
void
hit_prepare(const Request *request, Lookup *lookup)
{
	BypassReason reason = request->verdict.bypass;

	lookup->outcome = COUNTER_MISSES;
	lookup->stale_reason = NULL;
	lookup->answer = (Answer){0};
	lookup->loaded_at = 0;
	lookup->wants_rows = lookup->found_no_room = lookup->awaits_reload = false;
	lookup->has_awaited_reload = lookup->reload_timed_out = false;
	lookup->is_reloaded = false;

	if (unlikely(reason) || unlikely(reason = bypass_for_key(lookup->kind)))
		lookup_bypass(lookup, reason);
	else if (unlikely(!key_encode(request, lookup)))
		lookup_bypass(lookup, BYPASS_KEY_LENGTH);
}

static inline bool
rejected_by_filter(const Request *request, Lookup *lookup)
{
	bool is_rejected =
		request->verdict.filter_tag != 0 &&
		filter_rejects(
			filter_of(lookup->key.cache), request->verdict.filter_tag,
			filter_hash(&request->definition->key_words[0], lookup->hashes));

	request->reader->last_was_rejected = is_rejected;
	if (!is_rejected)
		return false;
	lookup->outcome = COUNTER_BLOOM_REJECTS;
	return true;
}

static bool
has_failed_since_asked(const Lookup *lookup, const ReloadInfo *info)
{
	return lookup->has_awaited_reload &&
		   info->retry_at > store_time(lookup->reload_asked_at);
}

/*
 * For an entry that is valid but has expired.  Returns whether it was served.
 * If not, awaits_reload says whether stale_await_reloads() should follow.
 */
static pg_noinline bool
serve_expired(const Request *request, Lookup *lookup, const EntryRef *entry)
{
	const CacheOptions *options = request->definition->options;
	const EntryHeader *header = &entry->header;
	ReloadInfo *info =
		entry_is_negative(header) ? NULL : reloadinfo_read(entry);
	bool is_hot = entry->link.reads >= cachethru_k &&
				  entry_is_within_hot_ttl(options, header);
	const char *reason = NULL;
	bool is_backing_off;

	if (!info || !(is_hot || entry_is_within_stale_if_error(options, header)))
		return false;
	is_backing_off = reloadinfo_is_backing_off(info);
	if (info->failures > 0 &&
		(is_hot || is_backing_off || has_failed_since_asked(lookup, info)))
		reason = info->text;
	else if (is_hot)
		reason = "the entry is hot, and is being reloaded";
	else if (lookup->reload_timed_out)
		reason = "the source did not answer within cachethru.stale_timeout";

	/* Copy the entry before asking for a reload, which would replace it. */
	if (reason && !entry_read(request, lookup, entry))
		return false;
	if (!is_backing_off && !lookup->has_awaited_reload && reason)
		jobs_request_reload(lookup->key.cache, lookup->key.hash);

	lookup->awaits_reload = !reason;
	lookup->stale_reason = reason;
	if (reason)
		lookup->outcome = COUNTER_STALE_HITS;
	return reason != NULL;
}

static inline bool
serve_valid(const Request *request, Lookup *lookup, const EntryRef *entry)
{
	/* Touch it first: entry_read() may add JSON, which moves the entry. */
	if (likely(request->purpose == PURPOSE_SERVE))
	{
		store_touch(entry);
		if (unlikely(entry->link.reads == 0))
			reloadinfo_note_use(request);
	}
	if (!entry_read(request, lookup, entry))
		return false;
	lookup->outcome =
		lookup->answer.row_count == 0 ? COUNTER_NEGATIVE_HITS : COUNTER_HITS;
	return true;
}

static pg_attribute_always_inline bool
look_once(const Request *request, Lookup *lookup)
{
	EntryRef entry;
	EntryState state;
	bool is_found;

	/*
	 * The filter and the store may each miss the CPU's cache, so ask first the
	 * one that answered last time.
	 */
	if (request->reader->last_was_rejected &&
		rejected_by_filter(request, lookup))
		return true;
	is_found = store_find(&lookup->key, &entry);
	if (!is_found && rejected_by_filter(request, lookup))
		return true;

	state = entry_check(request, lookup, is_found ? &entry : NULL);
	if (likely(state == ENTRY_VALID))
		return serve_valid(request, lookup, &entry);
	if (state == ENTRY_UNSETTLED)
		lookup_bypass(lookup, BYPASS_UNSEEN_WRITE);
	if (state == ENTRY_UNSETTLED || state == ENTRY_ABSENT)
		return false;
	return rejected_by_filter(request, lookup) ||
		   (state == ENTRY_EXPIRED && request->purpose == PURPOSE_SERVE &&
			serve_expired(request, lookup, &entry));
}

/*
 * While a worker replaces an entry, a reader may find neither the old one nor
 * the new.  So for a cache that uses workers, a miss counts only if the store
 * did not change while we looked.
 */
static pg_noinline bool
look_until_sure(const Request *request, Lookup *lookup)
{
	uint32 changes = store_count_changes(&lookup->key);

	for (int looks = 0;
		 looks < MAX_LOOKS && lookup->outcome == COUNTER_MISSES &&
		 !lookup->awaits_reload;
		 looks++)
	{
		uint32 before = changes;

		if (look_once(request, lookup))
			return true;
		changes = store_count_changes(&lookup->key);
		if (changes == before)
			break;
	}
	return false;
}

/* Returns whether the lookup has been answered.  This counts no outcome. */
bool
hit_find(const Request *request, Lookup *lookup)
{
	return lookup->outcome == COUNTER_MISSES &&
		   (look_once(request, lookup) ||
			(request->definition->options->uses_workers &&
			 look_until_sure(request, lookup)));
}
