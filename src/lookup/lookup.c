/*
 * lookup.c
 *		The one read path.
 *
 * Given a reader's verdict, a hit is: hash the key, read its stamp words, find
 * the entry, compare digests, copy.  Whatever is left goes to miss.c together.
 */
#include "postgres.h"

#include "access/gin.h"
#include "utils/rls.h"

#include "load/observer.h"
#include "load/tempnames.h"
#include "load/variant.h"
#include "lookup/entry.h"
#include "lookup/key.h"
#include "lookup/lookup.h"
#include "lookup/miss.h"
#include "lookup/reloadinfo.h"
#include "lookup/stale.h"
#include "shmem/filter.h"
#include "util/compat.h"

/*
 * In a large cache a hit is mostly waiting for memory.  A batch asks for a
 * key's slot this many keys ahead, and for its entry half as many.
 */
#define PREFETCH_AHEAD 16

#define MAX_LOOKS 8

/* Returns NULL unless a setting makes the plain query differ from an entry. */
static inline const char *
explain_settings(const Analysis *analysis)
{
	if (unlikely(GinFuzzySearchLimit != 0))
		return "gin_fuzzy_search_limit is set";
	if (unlikely(compat_restricts_relation_kinds()))
		return "restrict_nonsystem_relation_kind is set";

	/* Its entries may have been loaded under a policy, which is now an error.
	 */
	if (unlikely(!row_security) && analysis->reads_unknown)
		return "row_security is off, and the source calls an opaque function";
	return NULL;
}

static inline uint64
variant_of(Reader *reader)
{
	uint64 variant = variant_of_rows(reader);

	if (reader->definition->analysis.reads_unknown)
		variant ^= tempnames_digest();
	return variant;
}

void
lookup_begin(Request *request, Reader *reader, Form form, Purpose purpose)
{
	static int64 uncounted[COUNTER_ENTRIES];
	const char *reason = explain_settings(&reader->definition->analysis);

	request->reader = reader;
	request->definition = reader->definition;
	request->verdict = reader->verdict;
	request->snapshot = GetActiveSnapshot();
	request->form = form;
	request->purpose = purpose;
	request->counts =
		purpose == PURPOSE_SERVE ? reader->pending->counts : uncounted;
	request->not_before = 0;
	request->idle_refreshes = 0;
	request->setter = reader->inputs.role;
	if (unlikely(reason))
	{
		request->verdict.may_store = false;
		request->verdict.bypass_reason = reason;
	}
	if (unlikely(innermost_observer))
		observer_note_lookup(&reader->definition->analysis);
	request->variant = reader->has_variants ? variant_of(reader) : 0;
	request->json_tag = form == FORM_JSON ? variant_of_json(reader) : 0;
}

/*
 * Compute the digest that a good entry has.  Returns false if some writer of
 * the key may be seen differently by another snapshot with the same digest.
 */
bool
lookup_read_words(const Request *request, const Lookup *lookup, uint64 *digest)
{
	const Definition *definition = request->definition;

	*digest = request->verdict.digest;
	for (int i = 0; i < definition->key_words_count; i++)
	{
		uint64 word = pg_atomic_read_u64(
			i == 0 ? lookup->word :
					 key_word(&definition->key_words[i], lookup->hashes));

		if (!stamp_is_settled(word, &request->verdict.bounds,
							  request->snapshot))
			return false;
		*digest = hash_step(*digest, word);
	}
	return true;
}

static inline void
bypass(Lookup *lookup, const char *reason)
{
	lookup->outcome = COUNTER_BYPASSES;
	lookup->reason = reason;
}

static inline bool
rejected_by_filter(const Request *request, Lookup *lookup)
{
	bool is_rejected =
		request->verdict.filter_tag != 0 &&
		filter_rejects(
			filter_of(lookup->key.cache), request->verdict.filter_tag,
			filter_hash(&request->definition->key_words[0], lookup->hashes));

	request->reader->is_flooded = is_rejected;
	if (!is_rejected)
		return false;
	lookup->outcome = COUNTER_BLOOM_REJECTS;
	return true;
}

static pg_attribute_always_inline bool
look_once(const Request *request, Lookup *lookup)
{
	EntryRef entry;
	bool is_found;

	/* Either may wait for memory, so ask the likelier one first. */
	if (request->reader->is_flooded && rejected_by_filter(request, lookup))
		return true;
	is_found = store_find(&lookup->key, &entry);
	if (!is_found && rejected_by_filter(request, lookup))
		return true;
	if (unlikely(!lookup_read_words(request, lookup, &lookup->digest)))
	{
		bypass(lookup, "the key was written by a transaction that the snapshot "
					   "does not see");
		return false;
	}
	if (!is_found)
		return false;
	if (entry.header.digest != lookup->digest ||
		entry.header.loaded_at < request->not_before)
		return rejected_by_filter(request, lookup);
	if (entry_has_expired(&entry.header))
		return rejected_by_filter(request, lookup) ||
			   (request->purpose == PURPOSE_SERVE &&
				stale_serve(request, lookup, &entry));

	/* Converting a row may replace the entry, and so move its slot. */
	if (likely(request->purpose == PURPOSE_SERVE))
	{
		store_touch(&entry);
		if (unlikely(entry.link.reads == 0))
			reloadinfo_note_use(request);
	}
	if (!entry_read(request, lookup, &entry))
		return false;
	lookup->outcome =
		lookup->answer.row_count == 0 ? COUNTER_NEGATIVE_HITS : COUNTER_HITS;
	return true;
}

/*
 * Workers replace entries that readers must not miss.  So for their caches, a
 * miss counts only if nothing in the store changed while we looked.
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

/* For a key that is still a miss.  Returns whether it has been answered. */
bool
lookup_in_store(const Request *request, Lookup *lookup)
{
	return look_once(request, lookup) ||
		   (request->definition->options->uses_workers &&
			look_until_sure(request, lookup));
}

/* Leaves the lookup a miss, with its key encoded, or a bypass. */
static inline void
prepare(const Request *request, Lookup *lookup)
{
	lookup->outcome = COUNTER_MISSES;
	lookup->reason = NULL;
	lookup->answer = (Answer){0};
	lookup->loaded_at = 0;
	lookup->wants_rows = lookup->found_no_room = lookup->awaits_reload = false;
	lookup->has_awaited_reload = lookup->reload_timed_out = false;
	lookup->is_reloaded = false;

	if (unlikely(request->verdict.bypass_reason))
		bypass(lookup, request->verdict.bypass_reason);
	else if (unlikely(lookup->kind == KEY_MATCHES_NOTHING))
		bypass(lookup, "no row can have this key");
	else if (unlikely(lookup->kind == KEY_OF_OTHER_TYPE))
		bypass(lookup, "the key is not of its column's type");
	else if (unlikely(!key_encode(request, lookup)))
		bypass(lookup,
			   "the key is longer than " CppAsString2(MAX_KEY_BYTES) " bytes");
}

/* Could the key be answered without its source?  This counts no outcome. */
bool
lookup_peek(const Request *request, Lookup *lookup)
{
	prepare(request, lookup);
	return lookup->outcome == COUNTER_MISSES &&
		   lookup_in_store(request, lookup);
}

static inline bool
answer_from_store(const Request *request, Lookup *lookup)
{
	if (lookup->outcome != COUNTER_MISSES || !lookup_in_store(request, lookup))
		return false;
	request->counts[lookup->outcome]++;
	return true;
}

/* Returns the lookups that the store did not answer. */
static pg_noinline __attribute__((flatten)) List *
answer_batch_from_store(const Request *request, Lookup *lookups, int count)
{
	List *unanswered = NIL;

	for (int ahead = 0; ahead < count + PREFETCH_AHEAD; ahead++)
	{
		int middle = ahead - PREFETCH_AHEAD / 2;
		int current = ahead - PREFETCH_AHEAD;

		CHECK_FOR_INTERRUPTS();
		if (ahead < count)
		{
			prepare(request, &lookups[ahead]);
			if (lookups[ahead].outcome == COUNTER_MISSES)
				store_prefetch_slot(lookups[ahead].key.hash);
		}
		if (middle >= 0 && middle < count &&
			lookups[middle].outcome == COUNTER_MISSES)
			store_prefetch_entry(lookups[middle].key.hash);
		if (current >= 0 && !answer_from_store(request, &lookups[current]))
			unanswered = lappend(unanswered, &lookups[current]);
	}
	return unanswered;
}

void
lookup_answer(const Request *request, Lookup *lookups, int count)
{
	List *unanswered = NIL;

	if (count != 1)
		unanswered = answer_batch_from_store(request, lookups, count);
	else
	{
		prepare(request, lookups);
		if (!answer_from_store(request, lookups))
			unanswered = list_make1(lookups);
	}
	if (unanswered != NIL)
		miss_resolve(request, unanswered);
}

/* Answer each key as the plain query would.  The reader must be current. */
void
lookup_run(Reader *reader, Form form, Lookup *lookups, int count)
{
	Request request;

	lookup_begin(&request, reader, form, PURPOSE_SERVE);
	lookup_answer(&request, lookups, count);
}
