/*
 * lookup.c
 *		The one read path.
 *
 * Each key is first tried against the store (hit.c).  Those that are left wait
 * for a reload if they have an expired copy (stale.c), and the rest are loaded
 * together (miss.c).
 */
#include "postgres.h"

#include "lookup/hit.h"
#include "lookup/lookup.h"
#include "lookup/miss.h"
#include "lookup/stale.h"

/*
 * In a large cache a hit is mostly waiting for memory.  A batch asks for a
 * key's slot this many keys ahead, and for its entry half as many.
 */
#define PREFETCH_AHEAD 16

static int
compare_keys(const ListCell *a, const ListCell *b)
{
	const StoreKey *left = &((const Lookup *) lfirst(a))->key;
	const StoreKey *right = &((const Lookup *) lfirst(b))->key;

	if (left->size != right->size)
		return left->size - right->size;
	return memcmp(left->bytes, right->bytes, left->size);
}

/* Sets same_as in each. */
static void
find_repeats(List *lookups)
{
	List *sorted = NIL;
	ListCell *cell;

	foreach(cell, lookups)
	{
		Lookup *lookup = lfirst(cell);

		lookup->same_as = NULL;
		if (lookup->outcome == COUNTER_MISSES && list_length(lookups) > 1)
			sorted = lappend(sorted, lookup);
	}
	list_sort(sorted, compare_keys);
	for (int i = 1, first = 0; i < list_length(sorted); i++)
	{
		if (compare_keys(list_nth_cell(sorted, first),
						 list_nth_cell(sorted, i)))
			first = i;
		else
			((Lookup *) list_nth(sorted, i))->same_as = list_nth(sorted, first);
	}
}

static void
answer_repeats(const Request *request, List *lookups)
{
	ListCell *cell;

	foreach(cell, lookups)
	{
		Lookup *lookup = lfirst(cell);

		if (!lookup->same_as)
			continue;
		lookup->answer = lookup->same_as->answer;
		lookup->outcome = lookup->same_as->outcome;
		lookup->bypass = lookup->same_as->bypass;
		lookup->stale_reason = lookup->same_as->stale_reason;
		request_count(request, lookup, 1);
	}
}

static void
await_reloads(const Request *request, List *lookups, Timing *timing)
{
	TimestampTz started = GetCurrentTimestamp();
	List *answered = stale_await_reloads(request, lookups);
	ListCell *cell;

	timing->waiting += GetCurrentTimestamp() - started;
	foreach(cell, answered)
	{
		Lookup *lookup = lfirst(cell);

		request_count(request, lookup, 1);
		request->counts[COUNTER_MISSES_RELOADED] +=
			lookup->outcome == COUNTER_MISSES;
		lookup->is_reloaded = true;
	}
}

/* For the lookups that the store did not answer. */
static pg_noinline void
answer_from_source(const Request *request, List *lookups)
{
	Timing timing = {.started = GetCurrentTimestamp()};
	List *expired = NIL;
	List *to_load = NIL;
	ListCell *cell;

	find_repeats(lookups);
	foreach(cell, lookups)
	{
		Lookup *lookup = lfirst(cell);

		if (!lookup->same_as && lookup->awaits_reload)
			expired = lappend(expired, lookup);
	}
	if (expired != NIL)
		await_reloads(request, expired, &timing);
	foreach(cell, lookups)
	{
		Lookup *lookup = lfirst(cell);

		if (!lookup->same_as && !lookup->is_reloaded)
			to_load = lappend(to_load, lookup);
	}
	miss_answer(request, to_load, &timing);
	answer_repeats(request, lookups);
	miss_count_overhead(request, &timing);
}

static inline bool
answer_from_store(const Request *request, Lookup *lookup)
{
	if (!hit_find(request, lookup))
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
			hit_prepare(request, &lookups[ahead]);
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
		hit_prepare(request, lookups);
		if (!answer_from_store(request, lookups))
			unanswered = list_make1(lookups);
	}
	if (unanswered != NIL)
		answer_from_source(request, unanswered);
}

/* Answer each key as the plain query would.  The reader must be current. */
void
lookup_run(Reader *reader, Form form, Lookup *lookups, int count)
{
	Request request;

	request_begin(&request, reader, form, PURPOSE_SERVE);
	lookup_answer(&request, lookups, count);
}
