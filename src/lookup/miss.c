/*
 * miss.c
 *		Answering keys from the source: once for everyone, if it can be.
 *
 * Each round takes the flights that are free, looks again, loads those keys and
 * the bypassed ones in one query, stores, and lets go.  Only then, holding
 * nothing, does it wait for a key that another backend is loading.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "load/answer.h"
#include "load/observer.h"
#include "load/probe.h"
#include "load/query.h"
#include "lookup/entry.h"
#include "lookup/miss.h"
#include "lookup/savings.h"
#include "lookup/stale.h"
#include "shmem/flight.h"

/* Flights are in the shared lock table; a batch loads further keys without. */
#define MAX_FLIGHTS 32

typedef struct Miss
{
	Lookup *lookup;
	Lookup *same_as; /* an earlier one of the batch, with the same key */
	Flight flight;
	bool has_waited;
	bool stops_waiting;
} Miss;

/* Where the time of one call went, in microseconds. */
typedef struct Timing
{
	int64 loading;
	int64 waiting;
	bool waited_in_vain; /* and then had to load the key after all */
} Timing;

static int loads_under_way = 0;

/*
 * Is a source running?  It may itself look things up, but must not wait then.
 */
bool
miss_is_loading(void)
{
	return loads_under_way > 0;
}

static void
run_query(const Request *request, List *lookups)
{
	loads_under_way++;
	PG_TRY();
	{
		query_load(request, lookups);
	}
	PG_FINALLY();
	{
		loads_under_way--;
	}
	PG_END_TRY();
}

/* Load each answer, and its JSON if that was asked for.  Stores nothing. */
void
miss_read_source(const Request *request, List *lookups)
{
	ListCell *cell;

	if (!probe_load(request, lookups))
		run_query(request, lookups);
	foreach(cell, lookups)
	{
		Answer *answer = &((Lookup *) lfirst(cell))->answer;

		if (request->form == FORM_JSON && answer->row_count == 1)
			answer->json = answer_row_json(answer->first_row);
	}
}

/* Returns when the load started. */
static TimestampTz
load_and_count(const Request *request, List *lookups, Timing *timing)
{
	int64 *counts = request->reader->pending->counts;
	TimestampTz started = GetCurrentTimestamp();
	int64 elapsed;

	/* It counts as an error until it has returned. */
	counts[COUNTER_LOADS]++;
	counts[COUNTER_LOAD_ERRORS]++;
	miss_read_source(request, lookups);
	elapsed = GetCurrentTimestamp() - started;
	counts[COUNTER_LOAD_ERRORS]--;
	counts[COUNTER_LOADED_KEYS] += list_length(lookups);
	counts[COUNTER_LOAD_TIME] += elapsed;
	savings_count_load(counts, lookups, elapsed);
	timing->loading += elapsed;
	return started;
}

/* Would a verdict given now be the same as the request's? */
static bool
verdict_stands(const Request *request)
{
	Reader *reader = request->reader;

	if (!reader_is_current(reader))
	{
		if (!request->definition->is_valid)
			return false;
		reader = reader_try_open(request->definition->source->relid);
	}
	return reader && reader->verdict.may_store &&
		   reader->verdict.digest == request->verdict.digest;
}

static inline bool
is_to_be_stored(const Request *request, const Miss *miss)
{
	return miss->lookup->outcome == COUNTER_MISSES &&
		   request->verdict.may_store;
}

/* For a miss whose result must not be stored. */
static void
turn_into_bypass(Lookup *lookup, const char *reason)
{
	lookup->outcome = COUNTER_BYPASSES;
	lookup->reason = reason;
}

static void
discard_answers(const Request *request, List *misses, const char *reason)
{
	ListCell *cell;

	foreach(cell, misses)
	{
		Miss *miss = lfirst(cell);

		if (!is_to_be_stored(request, miss))
			continue;
		turn_into_bypass(miss->lookup, reason);

		/* Readers would go on asking workers to reload the entry that is there.
		 */
		if (request->purpose == PURPOSE_RELOAD)
			store_remove(&miss->lookup->key, store_time(GetCurrentTimestamp()));
		request->counts[COUNTER_MISSES]--;
		request->counts[COUNTER_BYPASSES]++;
		flight_end(&miss->flight, false);
	}
}

/* Keep what was loaded, unless a word that it depends on changed meanwhile. */
static void
store_answers(const Request *request, List *misses, TimestampTz load_started)
{
	bool may_store = request->verdict.may_store && verdict_stands(request);
	ListCell *cell;

	foreach(cell, misses)
	{
		Miss *miss = lfirst(cell);
		Lookup *lookup = miss->lookup;
		bool can_be_stored = true;
		uint64 digest;

		if (!is_to_be_stored(request, miss))
			continue;
		if (may_store && lookup_read_words(request, lookup, &digest) &&
			digest == lookup->digest)
			can_be_stored = entry_write(request, lookup, load_started);

		/* Each waiter would hear of the same change only during its own load.
		 */
		if (!may_store && miss->flight.is_held)
			flight_fail(&miss->flight);
		flight_end(&miss->flight, can_be_stored);
	}
}

/*
 * Is the error being handled a cancel or statement_timeout of this backend?  A
 * remote server's has the same SQLSTATE, but is a failure of the source.
 */
bool
miss_is_own_cancel(MemoryContext context)
{
	MemoryContext caller;
	ErrorData *error;
	bool is_own;

	if (geterrcode() != ERRCODE_QUERY_CANCELED)
		return false;
	caller = MemoryContextSwitchTo(context);
	error = CopyErrorData();
	is_own =
		error->funcname && strcmp(error->funcname, "ProcessInterrupts") == 0;
	FreeErrorData(error);
	MemoryContextSwitchTo(caller);
	return is_own;
}

/* If the source fails, tell those who wait for these flights. */
static TimestampTz
load_for_waiters(const Request *request, List *lookups, List *flights,
				 Timing *timing)
{
	MemoryContext context = CurrentMemoryContext;
	TimestampTz volatile started = 0;

	PG_TRY();
	{
		started = load_and_count(request, lookups, timing);
	}
	PG_CATCH();
	{
		ListCell *cell;

		foreach(cell, miss_is_own_cancel(context) ? NIL : flights)
			flight_fail(lfirst(cell));
		PG_RE_THROW();
	}
	PG_END_TRY();
	return started;
}

static void
load_observed(const Request *request, List *misses, List *lookups,
			  List *flights, Timing *timing)
{
	TimestampTz volatile started = 0;
	Observer observer;

	observer_begin(&observer, &request->definition->analysis, flights);
	PG_TRY();
	{
		started = load_for_waiters(request, lookups, flights, timing);
	}
	PG_FINALLY();
	{
		observer_end(&observer);
	}
	PG_END_TRY();

	if (observer.objection)
		discard_answers(request, misses, observer.objection);
	else
		store_answers(request, misses, started);
}

static void
load(const Request *request, List *misses, Timing *timing)
{
	List *lookups = NIL;
	List *flights = NIL;
	ListCell *cell;

	foreach(cell, misses)
	{
		Miss *miss = lfirst(cell);
		Lookup *lookup = miss->lookup;

		timing->waited_in_vain |=
			miss->has_waited || lookup->has_awaited_reload;

		/* Even for a NULL key, a missing privilege is an error. */
		request->counts[lookup->outcome]++;
		if (lookup->kind != KEY_MATCHES_NOTHING ||
			!request->verdict.is_permitted)
			lookups = lappend(lookups, lookup);
		if (miss->flight.is_held)
			flights = lappend(flights, &miss->flight);
	}
	if (lookups == NIL)
		return;
	if (request->verdict.may_store &&
		observer_is_needed(&request->definition->analysis))
		load_observed(request, misses, lookups, flights, timing);
	else
		store_answers(request, misses,
					  load_for_waiters(request, lookups, flights, timing));
}

typedef enum Step
{
	STEP_LOAD,
	STEP_WAIT,
	STEP_DONE
} Step;

static Step
look_again(const Request *request, Miss *miss)
{
	if (!lookup_in_store(request, miss->lookup))
		return STEP_LOAD;
	request->counts[miss->lookup->outcome]++;
	return STEP_DONE;
}

static bool
may_wait(const Miss *miss)
{
	return !miss->stops_waiting && !miss_is_loading() &&
		   !flight_has_failed(&miss->flight);
}

static Step
choose_step(const Request *request, Miss *miss, int *flights_held)
{
	Step step;

	if (miss->has_waited && look_again(request, miss) == STEP_DONE)
		return STEP_DONE;
	if (!is_to_be_stored(request, miss) || *flights_held == MAX_FLIGHTS ||
		flight_is_futile(&miss->flight))
		return STEP_LOAD;
	if (!flight_try_begin(&miss->flight))
		return may_wait(miss) ? STEP_WAIT : STEP_LOAD;

	/* The last loader may have finished since we looked. */
	step = look_again(request, miss);
	if (step == STEP_LOAD && is_to_be_stored(request, miss))
		++*flights_held;
	else
		flight_end(&miss->flight, true);
	return step;
}

/* Returns the misses that other backends are loading. */
static List *
run_round(const Request *request, List *misses, Timing *timing)
{
	List *to_load = NIL;
	List *to_await = NIL;
	int flights_held = 0;
	ListCell *cell;

	foreach(cell, misses)
	{
		Step step = choose_step(request, lfirst(cell), &flights_held);

		if (step == STEP_LOAD)
			to_load = lappend(to_load, lfirst(cell));
		else if (step == STEP_WAIT)
			to_await = lappend(to_await, lfirst(cell));
	}
	load(request, to_load, timing);
	return to_await;
}

static void
await(const Request *request, List *misses, Timing *timing)
{
	TimestampTz started = GetCurrentTimestamp();
	Miss *first = linitial(misses);
	bool is_worth_it = flight_wait(&first->flight) && verdict_stands(request);
	ListCell *cell;

	timing->waiting += GetCurrentTimestamp() - started;
	foreach(cell, misses)
	{
		Miss *miss = lfirst(cell);

		request->counts[COUNTER_WAITS] += !miss->has_waited;
		miss->has_waited = true;
		miss->stops_waiting = !is_worth_it;

		/* One timeout counts for the whole batch. */
		miss->flight.round = first->flight.round;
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

		request->counts[lookup->outcome]++;
		request->counts[COUNTER_MISSES_RELOADED] +=
			lookup->outcome == COUNTER_MISSES;
		lookup->is_reloaded = true;
	}
}

/*
 * A reader would have run the source anyway, and waiting for another's load
 * takes no longer than that.  Warm-ups and workers are paid for by later hits.
 */
static void
count_overhead(const Request *request, const Timing *timing, int64 elapsed)
{
	if (request->purpose == PURPOSE_SERVE)
		elapsed -= timing->loading;
	if (!timing->waited_in_vain)
		elapsed -= timing->waiting;
	request->reader->pending->counts[COUNTER_OVERHEAD] += elapsed;
}

static int
compare_keys(const ListCell *a, const ListCell *b)
{
	const StoreKey *left = &((const Miss *) lfirst(a))->lookup->key;
	const StoreKey *right = &((const Miss *) lfirst(b))->lookup->key;

	if (left->size != right->size)
		return left->size - right->size;
	return memcmp(left->bytes, right->bytes, left->size);
}

static void
find_repeats(Miss *misses, int count)
{
	List *sorted = NIL;

	for (int i = 0; i < count; i++)
	{
		if (misses[i].lookup->outcome == COUNTER_MISSES)
			sorted = lappend(sorted, &misses[i]);
	}
	list_sort(sorted, compare_keys);
	for (int i = 1, first = 0; i < list_length(sorted); i++)
	{
		if (compare_keys(list_nth_cell(sorted, first),
						 list_nth_cell(sorted, i)))
			first = i;
		else
			((Miss *) list_nth(sorted, i))->same_as =
				((Miss *) list_nth(sorted, first))->lookup;
	}
}

/* Answer and count lookups that are misses or bypasses. */
pg_noinline void
miss_resolve(const Request *request, List *lookups)
{
	TimestampTz started = GetCurrentTimestamp();
	Timing timing = {0};
	int count = list_length(lookups);
	Miss *misses = palloc0(sizeof(Miss) * count);
	const char *blindness =
		observer_explain_blindness(&request->definition->analysis);
	List *expired = NIL;
	List *pending = NIL;

	for (int i = 0; i < count; i++)
	{
		misses[i].lookup = list_nth(lookups, i);
		misses[i].stops_waiting = cachethru_wait_timeout == 0;
		if (misses[i].lookup->outcome == COUNTER_MISSES)
			misses[i].flight.hash = misses[i].lookup->key.hash;
	}
	if (count > 1)
		find_repeats(misses, count);
	for (int i = 0; i < count; i++)
	{
		if (!misses[i].same_as && misses[i].lookup->awaits_reload)
			expired = lappend(expired, misses[i].lookup);
	}
	if (expired != NIL)
		await_reloads(request, expired, &timing);
	for (int i = 0; i < count; i++)
	{
		Lookup *lookup = misses[i].lookup;

		if (misses[i].same_as || lookup->is_reloaded)
			continue;
		if (blindness && lookup->outcome == COUNTER_MISSES)
			turn_into_bypass(lookup, blindness);
		pending = lappend(pending, &misses[i]);
	}

	while ((pending = run_round(request, pending, &timing)) != NIL)
		await(request, pending, &timing);

	for (int i = 0; i < count; i++)
	{
		if (!misses[i].same_as)
			continue;
		misses[i].lookup->answer = misses[i].same_as->answer;
		misses[i].lookup->outcome = misses[i].same_as->outcome;
		misses[i].lookup->reason = misses[i].same_as->reason;
		request->counts[misses[i].lookup->outcome]++;
	}
	count_overhead(request, &timing, GetCurrentTimestamp() - started);
}
