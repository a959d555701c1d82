/*
 * flight.c
 *		Single flight: one backend loads a key while the others wait for it.
 *
 * The loader holds a transaction-level advisory lock on the key's hash, so an
 * error, a cancel or an exit releases it with no cleanup of ours.  Nobody
 * blocks on that lock: a waiter that held a lock which the loader needs would
 * get a deadlock that the plain query never has.  Waiters sleep on a condition
 * variable instead, and look again.
 *
 * If the source fails, the waiters would take the lock and fail one after the
 * other.  So they all load at once, and each gets an error of its own.  Those
 * who come after the failure start a new flight.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/proc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "settings.h"
#include "shmem/flight.h"
#include "shmem/segment.h"
#include "util/compat.h"
#include "util/unpromised.h"

#define SIGNALS 256

/*
 * SQL's advisory locks have 1 or 2 in their tag's fourth field.  Ours have this
 * plus Flight.round: each time wait_timeout passes, the waiters give up on the
 * loader and compete for a new lock.
 */
#define LOCK_SPACE 0x4300
#define MAX_ROUND 255

/* A loader that is cancelled signals nobody, so waiters look this often. */
#define POLL_MS 20

/* A lock that keeps being refused with no holder means a full lock table. */
#define MAX_TIMES_UNHELD 8

/* A failure is its key's hash, with these bits replaced by a serial number. */
#define FAILURE_SERIAL UINT64CONST(0xFFFF)

/*
 * Counters for parallel workers' reports, by leader.  Leaders that share a slot
 * at worst leave a result unstored.
 */
#define REPORT_SLOTS 256

/*
 * Shared by the keys that hash to it.  No lock guards it: a lost update costs
 * only a needless wait or load.
 */
typedef struct Signal
{
	ConditionVariable loaded;
	pg_atomic_uint64 unstorable; /* hash of a key whose result was not stored */
	pg_atomic_uint64 last_failure;
} Signal;

static Signal *signals;
static pg_atomic_uint32 *reports;

void
flight_attach(bool create)
{
	signals = segment_take(sizeof(Signal) * SIGNALS);
	for (int i = 0; create && i < SIGNALS; i++)
	{
		ConditionVariableInit(&signals[i].loaded);
		pg_atomic_init_u64(&signals[i].unstorable, 0);
		pg_atomic_init_u64(&signals[i].last_failure, 0);
	}
	reports = segment_take(sizeof(*reports) * REPORT_SLOTS * REPORT_COUNT);
	for (int i = 0; create && i < REPORT_SLOTS * REPORT_COUNT; i++)
		pg_atomic_init_u32(&reports[i], 0);
}

static Signal *
signal_of(const Flight *flight)
{
	return &signals[flight->hash % SIGNALS];
}

static LOCKTAG
lock_tag(const Flight *flight)
{
	LOCKTAG tag;

	SET_LOCKTAG_ADVISORY(tag, MyDatabaseId, (uint32) (flight->hash >> 32),
						 (uint32) flight->hash, LOCK_SPACE + flight->round);
	return tag;
}

/* Was the key's last result unfit to store, so that waiting gains nothing? */
bool
flight_is_unstorable(const Flight *flight)
{
	return pg_atomic_read_u64(&signal_of(flight)->unstorable) == flight->hash;
}

void
flight_mark_unstorable(const Flight *flight)
{
	pg_atomic_write_u64(&signal_of(flight)->unstorable, flight->hash);
}

/* Try to become the key's loader.  Never blocks. */
bool
flight_try_begin(Flight *flight)
{
	LOCKTAG tag = lock_tag(flight);

	Assert(IsTransactionState());
	Assert(!flight->is_held);

	if (!flight->has_tried)
		flight->earlier_failure =
			pg_atomic_read_u64(&signal_of(flight)->last_failure);
	flight->has_tried = true;
	flight->is_held = compat_try_lock(&tag, ExclusiveLock);
	return flight->is_held;
}

/* Call after every load, under the resource owner of flight_try_begin(). */
void
flight_end(Flight *flight, bool can_be_stored)
{
	Signal *signal = signal_of(flight);

	if (!can_be_stored)
		flight_mark_unstorable(flight);
	else if (flight_is_unstorable(flight))
		pg_atomic_write_u64(&signal->unstorable, 0);

	if (flight->is_held)
	{
		LOCKTAG tag = lock_tag(flight);

		LockRelease(&tag, ExclusiveLock, false);
		flight->is_held = false;
		ConditionVariableBroadcast(&signal->loaded);
	}
}

/* Have all who wait load for themselves.  This does not release the lock. */
void
flight_fail(const Flight *flight)
{
	Signal *signal = signal_of(flight);
	uint64 serial = pg_atomic_read_u64(&signal->last_failure) + 1;

	Assert(flight->is_held);

	/* The next load may well succeed, and be stored. */
	if (flight_is_unstorable(flight))
		pg_atomic_write_u64(&signal->unstorable, 0);
	pg_atomic_write_u64(&signal->last_failure,
						(flight->hash & ~FAILURE_SERIAL) |
							(serial & FAILURE_SERIAL));
	ConditionVariableBroadcast(&signal->loaded);
}

/* Has another backend's load of the key failed since we first tried it? */
bool
flight_has_failed(const Flight *flight)
{
	uint64 failure = pg_atomic_read_u64(&signal_of(flight)->last_failure);

	Assert(flight->has_tried);
	return failure != flight->earlier_failure &&
		   ((failure ^ flight->hash) & ~FAILURE_SERIAL) == 0;
}

static PGPROC *
find_loader(const Flight *flight)
{
	LOCKTAG tag = lock_tag(flight);
	int count;
	VirtualTransactionId *holders =
		GetLockConflicts(&tag, ExclusiveLock, &count);
	PGPROC *loader = count > 0 ? compat_proc_of(holders[0]) : NULL;

	pfree(holders);
	return loader;
}

/*
 * Has the loader waited for a lock for deadlock_timeout?  It may be one of
 * ours, and the deadlock detector does not see our wait for the loader.
 */
static bool
loader_is_stuck(Flight *flight, const PGPROC *loader, TimestampTz now)
{
	uint32 wait_event = unpromised_wait_event(loader);

	if ((wait_event & 0xFF000000) != PG_WAIT_LOCK)
		flight->loader_blocked_since = 0;
	else if (flight->loader_blocked_since == 0)
		flight->loader_blocked_since = now;
	return flight->loader_blocked_since != 0 &&
		   TimestampDifferenceExceeds(flight->loader_blocked_since, now,
									  DeadlockTimeout);
}

/*
 * After flight_try_begin() has failed, sleep until it is worth looking again.
 * Returns false if the caller should stop waiting and load for itself.
 */
bool
flight_wait(Flight *flight)
{
	Signal *signal = signal_of(flight);
	TimestampTz now = GetCurrentTimestamp();
	bool keep_waiting;
	PGPROC *loader;

	Assert(flight->has_tried && !flight->is_held);

	if (flight->round_started == 0)
		flight->round_started = now;
	if (TimestampDifferenceExceeds(flight->round_started, now,
								   cachethru_wait_timeout))
	{
		flight->round_started = now;
		return ++flight->round <= MAX_ROUND;
	}

	ConditionVariablePrepareToSleep(&signal->loaded);
	loader = find_loader(flight);
	if (loader)
		keep_waiting = !loader_is_stuck(flight, loader, now);
	else
		keep_waiting = ++flight->times_unheld < MAX_TIMES_UNHELD;
	if (loader && keep_waiting)
		ConditionVariableTimedSleep(&signal->loaded, POLL_MS,
									compat_wait_event("CachethruLoad"));
	ConditionVariableCancelSleep();
	return keep_waiting;
}

static pg_atomic_uint32 *
report_counter(Report report)
{
	PGPROC *leader = MyProc->lockGroupLeader ? MyProc->lockGroupLeader : MyProc;
	Size slot = (leader - ProcGlobal->allProcs) % REPORT_SLOTS;

	return &reports[slot * REPORT_COUNT + report];
}

void
flight_report_to_leader(Report report)
{
	pg_atomic_fetch_add_u32(report_counter(report), 1);
}

/* It changes when a parallel worker of this backend makes the report. */
uint32
flight_count_reports(Report report)
{
	return pg_atomic_read_u32(report_counter(report));
}
