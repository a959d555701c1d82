/*
 * miss.c
 *		Answering keys from the source: once for everyone, if it can be.
 *
 * A flight is the lock that makes one backend the loader of a key (flight.c).
 * Each round takes the flights that are free, looks in the store again, loads
 * those keys and the bypassed ones in one query, stores, and releases the
 * flights.  Only then does it wait for a key that another backend is loading,
 * so two batches cannot wait for each other.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "load/answer.h"
#include "load/loader.h"
#include "load/observer.h"
#include "lookup/entry.h"
#include "lookup/hit.h"
#include "lookup/miss.h"
#include "lookup/savings.h"
#include "shmem/flight.h"
#include "util/subxact.h"

/*
 * Each flight takes room in the shared lock table.  A batch loads any further
 * keys without one.
 */
#define MAX_FLIGHTS 32

typedef struct Miss
{
	Lookup *lookup;
	Flight flight;
	bool has_waited;
	bool stops_waiting;
} Miss;

/* Load each answer, and its JSON if that was asked for.  Stores nothing. */
void
miss_read_source(const Request *request, List *lookups)
{
	Load load = request_load(request);
	LoadKey *room = palloc(sizeof(LoadKey) * list_length(lookups));
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, lookups)
	{
		Lookup *lookup = lfirst(cell);

		*room = (LoadKey){lookup->kind, lookup->values, lookup->types,
						  &lookup->answer};
		keys = lappend(keys, room++);
	}
	loader_load(&load, keys);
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

static void
discard_answers(const Request *request, List *misses, BypassReason reason)
{
	ListCell *cell;

	foreach(cell, misses)
	{
		Miss *miss = lfirst(cell);

		if (!is_to_be_stored(request, miss))
			continue;
		request_count(request, miss->lookup, -1);
		lookup_bypass(miss->lookup, reason);
		request_count(request, miss->lookup, 1);

		/* Remove the old entry, or readers would keep asking for its reload. */
		if (request->purpose == PURPOSE_RELOAD)
			store_remove(&miss->lookup->key, store_time(GetCurrentTimestamp()));
		flight_end(&miss->flight, false);
	}
}

/*
 * Store what was loaded, unless a word that it depends on changed meanwhile
 * (invariant 4).
 */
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
		if (may_store && entry_read_words(request, lookup, &digest) &&
			digest == lookup->digest)
			can_be_stored = entry_write(request, lookup, load_started);

		/*
		 * Release all waiters at once: one by one, each would meet the same
		 * change during its own load.
		 */
		if (!may_store && miss->flight.is_held)
			flight_fail(&miss->flight);
		flight_end(&miss->flight, can_be_stored);
	}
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

		foreach(cell, error_is_own_cancel(context) ? NIL : flights)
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

	if (observer.unfit_reason)
		discard_answers(request, misses, observer.unfit_reason);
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
		request_count(request, lookup, 1);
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
	if (!hit_find(request, miss->lookup))
		return STEP_LOAD;
	request_count(request, miss->lookup, 1);
	return STEP_DONE;
}

static bool
may_wait(const Miss *miss)
{
	return !miss->stops_waiting && !loader_is_running() &&
		   !flight_has_failed(&miss->flight);
}

static Step
choose_step(const Request *request, Miss *miss, int *flights_held)
{
	Step step;

	if (miss->has_waited && look_again(request, miss) == STEP_DONE)
		return STEP_DONE;
	if (!is_to_be_stored(request, miss) || *flights_held == MAX_FLIGHTS ||
		flight_is_unstorable(&miss->flight))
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
	Assert(flights_held <= MAX_FLIGHTS);
	load(request, to_load, timing);
	return to_await;
}

static void
await(const Request *request, List *misses, Timing *timing)
{
	TimestampTz started = GetCurrentTimestamp();
	Miss *first = linitial(misses);
	bool is_worth_it;
	ListCell *cell;

	Assert(!first->flight.is_held && !loader_is_running());
	is_worth_it = flight_wait(&first->flight) && verdict_stands(request);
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

/*
 * Count the time that this call would not have taken without the cache.  A
 * reader's own load is no overhead, nor is a wait that saved it the load.  All
 * the time of a warm-up or a worker is.
 */
void
miss_count_overhead(const Request *request, const Timing *timing)
{
	int64 elapsed = GetCurrentTimestamp() - timing->started;

	if (request->purpose == PURPOSE_SERVE)
		elapsed -= timing->loading;
	if (!timing->waited_in_vain)
		elapsed -= timing->waiting;
	request->reader->pending->counts[COUNTER_OVERHEAD] += elapsed;
}

/* Answer and count misses and bypasses.  No two misses have the same key. */
void
miss_answer(const Request *request, List *lookups, Timing *timing)
{
	BypassReason unobservable =
		observer_why_unobservable(&request->definition->analysis);
	Miss *misses = palloc0(sizeof(Miss) * list_length(lookups));
	List *pending = NIL;
	ListCell *cell;

	foreach(cell, lookups)
	{
		Miss *miss = &misses[foreach_current_index(cell)];

		miss->lookup = lfirst(cell);
		miss->stops_waiting = cachethru_wait_timeout == 0;
		if (miss->lookup->outcome == COUNTER_MISSES && unobservable)
			lookup_bypass(miss->lookup, unobservable);
		else if (miss->lookup->outcome == COUNTER_MISSES)
			miss->flight.hash = miss->lookup->key.hash;
		pending = lappend(pending, miss);
	}
	while ((pending = run_round(request, pending, timing)) != NIL)
		await(request, pending, timing);
}
