/*
 * stale.c
 *		Waiting for the reload of an entry that stale_if_error may serve.
 *
 * A worker reloads the key, because a reader cannot always catch
 * the source's error: a remote server that dies in the middle of a load fails
 * the whole transaction, and before 17 a parallel plan allows no
 * subtransaction.  But a reader never queues for a worker.  If none is free, it
 * reloads a stale_if_error entry itself, and catches what it can.  So it does
 * for the rest of a batch, in one query, once one key has been reloaded.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/timeout.h"

#include "lookup/hit.h"
#include "lookup/miss.h"
#include "lookup/reloadinfo.h"
#include "lookup/stale.h"
#include "shmem/jobs.h"
#include "util/compat.h"
#include "util/subxact.h"
#include "util/unpromised.h"

/* A reload that the reader does itself. */
typedef struct OwnReload
{
	Request request;
	Lookup *lookups;
	int count;
	ErrorData *error;
} OwnReload;

static volatile sig_atomic_t has_timed_out;

/* This runs as a signal handler.  A cancel that came first is the user's. */
static void
cancel_own_reload(void)
{
	if (QueryCancelPending)
		return;
	has_timed_out = true;
	unpromised_request_cancel();
}

static bool
run_own_reload(void *argument)
{
	OwnReload *reload = argument;
	const Request *request = &reload->request;
	Timing timing = {.started = GetCurrentTimestamp()};
	List *to_load = NIL;

	for (int i = 0; i < reload->count; i++)
	{
		hit_prepare(request, &reload->lookups[i]);
		if (!hit_find(request, &reload->lookups[i]))
			to_load = lappend(to_load, &reload->lookups[i]);
	}
	miss_answer(request, to_load, &timing);
	miss_count_overhead(request, &timing);
	return true;
}

/* Returns whether the timer had gone off, and takes back its cancel. */
static bool
stop_timer(TimeoutId timer)
{
	bool has_fired;

	disable_timeout(timer, false);
	has_fired = has_timed_out;
	has_timed_out = false;
	if (has_fired && !get_timeout_indicator(STATEMENT_TIMEOUT, false))
		unpromised_withdraw_cancel();
	return has_fired;
}

/* Returns false if the reload was cancelled at the deadline. */
static bool
attempt_until(OwnReload *reload, TimestampTz deadline)
{
	static TimeoutId timer = MAX_TIMEOUTS;
	MemoryContext context = CurrentMemoryContext;
	bool had_statement_timeout = get_timeout_active(STATEMENT_TIMEOUT);
	volatile bool is_in_time = true;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, cancel_own_reload);

	/* Inside another reload's source, that one's deadline counts. */
	if (get_timeout_active(timer) || has_timed_out)
	{
		reload->error = subxact_try(run_own_reload, reload);
		return true;
	}
	enable_timeout_at(timer, deadline);
	PG_TRY();
	{
		reload->error = subxact_try(run_own_reload, reload);
		stop_timer(timer);
	}
	PG_CATCH();
	{
		bool is_ours =
			stop_timer(timer) &&
			had_statement_timeout == get_timeout_active(STATEMENT_TIMEOUT);

		MemoryContextSwitchTo(context);
		if (geterrcode() != ERRCODE_QUERY_CANCELED ||
			(!is_ours && error_is_own_cancel(context)))
			PG_RE_THROW();

		/* Any other cancel is a remote server's, and so the source's error. */
		reload->error = is_ours ? NULL : CopyErrorData();
		FlushErrorState();
		is_in_time = !is_ours;
	}
	PG_END_TRY();
	return is_in_time;
}

/* Is the error about the reader's rights or transaction, not the source? */
static bool
is_readers_error(int code)
{
	return code == ERRCODE_INSUFFICIENT_PRIVILEGE ||
		   code == ERRCODE_LOCK_NOT_AVAILABLE ||
		   ERRCODE_TO_CATEGORY(code) == ERRCODE_TRANSACTION_ROLLBACK;
}

static void
copy_outcome(Lookup *lookup, const Lookup *reloaded)
{
	if (reloaded->outcome == COUNTER_BYPASSES)
		lookup_bypass(lookup, reloaded->bypass);
	lookup->answer = reloaded->answer;
	lookup->loaded_at = reloaded->loaded_at;
	lookup->lifetime = reloaded->lifetime;
}

/*
 * Reload in this backend.  Returns whether that answered the lookups.  If not,
 * a timeout, or the failure of a lone key, is recorded for hit.c to find.
 */
static bool
reload_without_worker(const Request *request, List *lookups)
{
	int64 uncounted[COUNTER_ENTRIES] = {0};
	Lookup *first = linitial(lookups);
	OwnReload reload = {*request, palloc(sizeof(Lookup) * list_length(lookups)),
						list_length(lookups), NULL};
	TimestampTz deadline = TimestampTzPlusMilliseconds(first->reload_asked_at,
													   cachethru_stale_timeout);
	bool is_in_time;

	for (int i = 0; i < reload.count; i++)
		reload.lookups[i] = *(Lookup *) list_nth(lookups, i);
	reload.request.purpose = PURPOSE_RELOAD;
	reload.request.counts = uncounted;
	is_in_time =
		GetCurrentTimestamp() < deadline && attempt_until(&reload, deadline);
	if (reload.error && is_readers_error(reload.error->sqlerrcode))
		ReThrowError(reload.error);
	if (reload.error && reload.count == 1)
		reloadinfo_record_failure(&first->key, reload.error->message,
								  request->definition->options->ttl);
	first->reload_timed_out |= !is_in_time;
	if (!is_in_time || reload.error)
		return false;
	for (int i = 0; i < reload.count; i++)
		copy_outcome(list_nth(lookups, i), &reload.lookups[i]);
	return true;
}

/* If not answered, awaits_reload says whether there is still an old copy. */
static bool
look_after_reload(const Request *request, Lookup *lookup)
{
	lookup->awaits_reload = false;
	if (!hit_find(request, lookup))
		return false;

	/* The reader had to wait for the load, so it is no hit. */
	if (lookup->outcome != COUNTER_STALE_HITS)
		lookup->outcome = COUNTER_MISSES;
	return true;
}

/* Returns whether the lookup has been answered. */
static bool
await_worker(const Request *request, Lookup *lookup)
{
	lookup->reload_timed_out = !jobs_await_reload(
		lookup->key.hash, lookup->reload_asked_at, cachethru_stale_timeout);
	lookup->has_awaited_reload = true;
	request->counts[COUNTER_WAITS]++;
	if (look_after_reload(request, lookup))
		return true;
	if (!lookup->awaits_reload || !compat_allows_subtransaction())
		return false;
	return reload_without_worker(request, list_make1(lookup)) ||
		   look_after_reload(request, lookup);
}

static List *
reload_one_by_one(const Request *request, List *lookups)
{
	List *answered = NIL;
	ListCell *cell;

	foreach(cell, lookups)
	{
		const Lookup *lookup = lfirst(cell);

		jobs_request_reload(lookup->key.cache, lookup->key.hash);
	}
	foreach(cell, lookups)
	{
		if (await_worker(request, lfirst(cell)))
			answered = lappend(answered, lfirst(cell));
	}
	return answered;
}

/* Returns the lookups that it has answered.  Load the others as usual. */
List *
stale_await_reloads(const Request *request, List *lookups)
{
	TimestampTz now = GetCurrentTimestamp();
	Lookup *first = linitial(lookups);
	List *rest = list_copy_tail(lookups, 1);
	List *answered;
	ListCell *cell;

	foreach(cell, lookups)
		((Lookup *) lfirst(cell))->reload_asked_at = now;
	answered = reload_one_by_one(request, list_make1(first));

	/*
	 * Reload the rest in one query, unless a remote server is involved: the
	 * reader could not catch its loss.
	 */
	if (list_length(rest) > 1 && answered != NIL &&
		first->outcome == COUNTER_MISSES &&
		!request->definition->analysis.reads_foreign &&
		compat_allows_subtransaction() && reload_without_worker(request, rest))
		return lookups;
	return list_concat(answered, reload_one_by_one(request, rest));
}
