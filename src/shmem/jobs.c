/*
 * jobs.c
 *		Work that is waiting for background workers, and who is doing it.
 *
 * Readers ask for the same thing again and again, so they check without the
 * lock whether it has been asked for already.  Nothing here is needed for a
 * right answer: a request that is lost leaves a reader to load for itself.
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/condition_variable.h"
#include "storage/latch.h"
#include "utils/timestamp.h"

#include "settings.h"
#include "shmem/jobs.h"
#include "shmem/segment.h"
#include "util/compat.h"

/* The kinds of job that are scheduled for a time, once for each cache. */
#define TIMED_KINDS (JOB_FILTER + 1)

#define RELOAD_BUCKETS 128
#define RELOAD_WAYS 8
#define RELOADS (RELOAD_BUCKETS * RELOAD_WAYS)

/* A worker that has run out of reloads stays this long, to save a start. */
#define IDLE_TIMEOUT_MS 1000

#define RETRY_MS 1000
#define POLL_MS 20

/*
 * How long no worker may start in a database after jobs_clear_database():
 * enough for DROP DATABASE to take its lock, which then keeps them out.
 */
#define BLOCK_DATABASE_MS 1000

/* As long as PostgreSQL waits for other sessions to leave a database. */
#define CLEAR_TIMEOUT_MS 5000

/* A worker that has not started by then is held up, as by a database lock. */
#define START_TIMEOUT_MS 1000

/* A reader's request that a worker load one key again. */
typedef struct Reload
{
	pg_atomic_uint64 hash; /* of the key; zero if this is free */
	CacheSlot cache;
	TimestampTz since; /* when it was requested, or taken if it has been */
	int slot;		   /* of the worker that has taken it, or -1 */
} Reload;

typedef enum ReloadStatus
{
	RELOAD_PENDING,
	RELOAD_TIMED_OUT,
	RELOAD_ABSENT /* it has ended, or there is no worker for it */
} ReloadStatus;

/* The shared side of a WorkerSlot. */
typedef struct WorkerState
{
	bool is_taken;
	uint32 generation;
	Job job;
	pid_t pid;	  /* zero until the worker has started */
	bool is_busy; /* it has taken a reload */
} WorkerState;

/*
 * The lock guards all but the condition variables.  Only the launcher's latch
 * and each reload's hash are also read without it.  The registry's lock may be
 * taken while it is held.
 */
typedef struct JobState
{
	LWLock lock;
	Latch *volatile launcher;
	ConditionVariable reload_requested;
	ConditionVariable reload_done;
	bool needs_slot; /* a job waits for one, so idle workers should exit */
	Oid blocked_database;
	TimestampTz blocked_at;
	TimestampTz start_failed_at;
	WorkerState slots[MAX_WORKERS];
	Reload reloads[RELOADS];
} JobState;

/* When each of a cache's jobs is due, or zero if it is not wanted.  No lock. */
typedef struct Schedule
{
	pg_atomic_uint64 due[TIMED_KINDS];
} Schedule;

static JobState *state;
static Schedule *schedules; /* by cache number */

void
jobs_attach(bool create)
{
	state = segment_take(sizeof(JobState));
	schedules = segment_take(sizeof(Schedule) * registry_capacity());
	if (!create)
		return;
	memset(state, 0, sizeof(JobState));
	memset(schedules, 0, sizeof(Schedule) * registry_capacity());
	segment_init_lock(&state->lock);
	ConditionVariableInit(&state->reload_requested);
	ConditionVariableInit(&state->reload_done);
}

static void
wake_launcher(void)
{
	Latch *launcher = state->launcher;

	if (launcher)
		SetLatch(launcher);
}

static inline bool
is_same_cache(CacheSlot a, CacheSlot b)
{
	return a.number == b.number && a.generation == b.generation;
}

/* Have a refresh or a filter build start by this time.  Cannot fail. */
void
jobs_request(CacheSlot cache, JobKind kind, TimestampTz due)
{
	pg_atomic_uint64 *scheduled = &schedules[cache.number].due[kind];
	uint64 wanted = Max(due, 1);
	uint64 old = pg_atomic_read_u64(scheduled);

	Assert(kind < TIMED_KINDS && cache.number < registry_capacity());

	while ((old == 0 || old > wanted) && registry_is_current(cache))
	{
		if (pg_atomic_compare_exchange_u64(scheduled, &old, wanted))
		{
			wake_launcher();
			break;
		}
	}
}

/*
 * The place in a key's bucket that holds this hash, or NULL.  Pass a hash of
 * zero to find a free place.  Without the lock, the answer is only a hint.
 */
static Reload *
find_reload(uint64 key_hash, uint64 hash)
{
	Reload *bucket = &state->reloads[key_hash % RELOAD_BUCKETS * RELOAD_WAYS];

	for (int way = 0; way < RELOAD_WAYS; way++)
	{
		if (pg_atomic_read_u64(&bucket[way].hash) == hash)
			return &bucket[way];
	}
	return NULL;
}

/* Ask for a key to be reloaded.  Does nothing if its bucket is full. */
void
jobs_request_reload(CacheSlot cache, uint64 hash)
{
	Reload *reload = NULL;

	if (find_reload(hash, hash) || !find_reload(hash, 0) || !state->launcher)
		return;
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if (!find_reload(hash, hash) && (reload = find_reload(hash, 0)) != NULL)
	{
		reload->cache = cache;
		reload->since = GetCurrentTimestamp();
		reload->slot = -1;
		pg_write_barrier();
		pg_atomic_write_u64(&reload->hash, hash);
	}
	LWLockRelease(&state->lock);

	if (reload)
	{
		ConditionVariableBroadcast(&state->reload_requested);
		wake_launcher();
	}
}

/* Has the cache such a worker?  only_idle leaves out those in a reload. */
static bool
has_worker(CacheSlot cache, JobKind kind, bool only_idle)
{
	Assert(LWLockHeldByMe(&state->lock));

	for (int i = 0; i < MAX_WORKERS; i++)
	{
		const WorkerState *slot = &state->slots[i];

		if (slot->is_taken && slot->job.kind == kind &&
			is_same_cache(slot->job.cache, cache) &&
			!(only_idle && slot->is_busy))
			return true;
	}
	return false;
}

/* Must workers stay out of it?  See jobs_clear_database(). */
static bool
is_database_blocked(Oid database)
{
	Assert(LWLockHeldByMe(&state->lock));

	return database == state->blocked_database &&
		   !TimestampDifferenceExceeds(state->blocked_at, GetCurrentTimestamp(),
									   BLOCK_DATABASE_MS);
}

/* Counts idle workers' slots too, since those exit when a slot is needed. */
static int
count_available_slots(void)
{
	int count = 0;

	Assert(LWLockHeldByMe(&state->lock));

	for (int i = 0; i < cachethru_max_workers; i++)
	{
		const WorkerState *slot = &state->slots[i];

		count += !slot->is_taken || (slot->job.kind == JOB_RELOAD &&
									 slot->pid != 0 && !slot->is_busy);
	}
	return count;
}

/* A cache that already has a reload worker may not take the last slot. */
static bool
has_slot_for_reload(CacheSlot cache)
{
	Assert(LWLockHeldByMe(&state->lock));

	return count_available_slots() >
		   (has_worker(cache, JOB_RELOAD, false) ? 1 : 0);
}

/* Will a reload be taken without waiting for another job? */
static bool
is_worker_coming(CacheSlot cache, TimestampTz now)
{
	Assert(LWLockHeldByMe(&state->lock));

	if (has_worker(cache, JOB_RELOAD, true))
		return true;
	return state->launcher && has_slot_for_reload(cache) &&
		   !is_database_blocked(MyDatabaseId) &&
		   TimestampDifferenceExceeds(state->start_failed_at, now, RETRY_MS);
}

static ReloadStatus
reload_status(uint64 hash, TimestampTz asked_at, int timeout)
{
	const Reload *reload = find_reload(hash, hash);
	TimestampTz now = GetCurrentTimestamp();

	Assert(LWLockHeldByMe(&state->lock));

	if (!reload)
		return RELOAD_ABSENT;

	/* Time it from its start, so late readers do not each wait in full. */
	if (reload->slot >= 0)
		return TimestampDifferenceExceeds(Min(reload->since, asked_at), now,
										  timeout) ?
				   RELOAD_TIMED_OUT :
				   RELOAD_PENDING;

	/* Leave the reader time to load for itself. */
	if (TimestampDifferenceExceeds(asked_at, now,
								   Min(START_TIMEOUT_MS, timeout / 2)))
		return RELOAD_ABSENT;
	return is_worker_coming(reload->cache, now) ? RELOAD_PENDING :
												  RELOAD_ABSENT;
}

/*
 * Wait while a worker reloads a key or is about to, but never in a queue behind
 * other jobs.  Returns false if the reload outlasts the timeout.
 */
bool
jobs_await_reload(uint64 hash, TimestampTz asked_at, int timeout)
{
	ReloadStatus status;

	ConditionVariablePrepareToSleep(&state->reload_done);
	for (;;)
	{
		LWLockAcquire(&state->lock, LW_SHARED);
		status = reload_status(hash, asked_at, timeout);
		LWLockRelease(&state->lock);
		if (status != RELOAD_PENDING)
			break;
		ConditionVariableTimedSleep(&state->reload_done, POLL_MS,
									compat_wait_event("CachethruReload"));
	}
	ConditionVariableCancelSleep();
	return status != RELOAD_TIMED_OUT;
}

/* Forget the cache's reloads that no worker has taken. */
static void
drop_waiting_reloads(CacheSlot cache)
{
	Assert(LWLockHeldByMeInMode(&state->lock, LW_EXCLUSIVE));

	for (int i = 0; i < RELOADS; i++)
	{
		if (state->reloads[i].cache.number == cache.number &&
			state->reloads[i].slot < 0)
			pg_atomic_write_u64(&state->reloads[i].hash, 0);
	}
}

/* The cache has been retired. */
void
jobs_forget(CacheSlot cache)
{
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	for (int kind = 0; kind < TIMED_KINDS; kind++)
		pg_atomic_write_u64(&schedules[cache.number].due[kind], 0);
	drop_waiting_reloads(cache);
	LWLockRelease(&state->lock);
}

/* Returns whether any worker was in the database. */
static bool
stop_workers(Oid database)
{
	bool has_workers = false;

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->blocked_database = database;
	state->blocked_at = GetCurrentTimestamp();
	for (int i = 0; i < MAX_WORKERS; i++)
	{
		WorkerState *slot = &state->slots[i];

		if (!slot->is_taken ||
			source_id_database(slot->job.source) != database || slot->pid == 0)
			continue;
		(void) kill(slot->pid, SIGTERM);
		has_workers = true;
	}
	LWLockRelease(&state->lock);
	return has_workers;
}

/*
 * Send the workers out of a database that a command needs for itself, and wait
 * until they have gone.  They are a superuser's processes, so WITH (FORCE)
 * fails for any other role if it finds one.
 */
void
jobs_clear_database(Oid database)
{
	TimestampTz started = GetCurrentTimestamp();

	while (stop_workers(database) &&
		   !TimestampDifferenceExceeds(started, GetCurrentTimestamp(),
									   CLEAR_TIMEOUT_MS))
	{
		pg_usleep(POLL_MS * 1000L);
		CHECK_FOR_INTERRUPTS();
	}
}

void
jobs_set_launcher(bool is_running)
{
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->launcher = is_running ? MyLatch : NULL;

	/*
	 * Free the slots of workers that have not started: a new launcher has no
	 * handles for them, and would not notice if they never did.
	 */
	for (int i = 0; i < MAX_WORKERS; i++)
		state->slots[i].is_taken &= state->slots[i].pid != 0;
	LWLockRelease(&state->lock);
}

static bool
take_slot(const Job *job, WorkerSlot *slot)
{
	Assert(LWLockHeldByMeInMode(&state->lock, LW_EXCLUSIVE));

	for (int i = 0; i < cachethru_max_workers; i++)
	{
		WorkerState *worker = &state->slots[i];

		if (worker->is_taken)
			continue;
		*worker = (WorkerState){.is_taken = true,
								.generation = worker->generation + 1,
								.job = *job};
		*slot = (WorkerSlot){i, worker->generation};
		return true;
	}
	state->needs_slot = true;
	return false;
}

bool
jobs_take_slot(const Job *job, WorkerSlot *slot)
{
	bool is_taken;

	Assert(state->launcher == MyLatch);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	is_taken = take_slot(job, slot);
	LWLockRelease(&state->lock);
	return is_taken;
}

/* Returns false if the cache is gone, or its database is blocked. */
static bool
make_job(Job *job, JobKind kind, int number)
{
	job->kind = kind;
	job->cache = registry_holder(number, &job->source);
	return job->cache.generation != 0 &&
		   !is_database_blocked(source_id_database(job->source));
}

/*
 * Find a job that was due before *earliest, and lower that to its time.  A
 * cache that has a worker for reloads gets another only when nothing else
 * waits.
 */
static bool
find_due(Job *job, TimestampTz *earliest, TimestampTz now)
{
	bool is_found = false;
	Job candidate;

	Assert(LWLockHeldByMe(&state->lock));

	for (int i = 0; i < RELOADS; i++)
	{
		Reload *reload = &state->reloads[i];
		TimestampTz due = reload->since;

		if (pg_atomic_read_u64(&reload->hash) == 0 || reload->slot >= 0 ||
			has_worker(reload->cache, JOB_RELOAD, true))
			continue;
		if (has_worker(reload->cache, JOB_RELOAD, false))
		{
			if (!has_slot_for_reload(reload->cache))
				continue;
			due = Max(now, TimestampTzPlusMilliseconds(due, POLL_MS));
		}
		if (due < *earliest &&
			make_job(&candidate, JOB_RELOAD, reload->cache.number))
		{
			*job = candidate;
			*earliest = due;
			is_found = true;
		}
	}
	for (int i = 0; i < registry_numbers_used() * TIMED_KINDS; i++)
	{
		JobKind kind = i % TIMED_KINDS;
		TimestampTz due = (TimestampTz) pg_atomic_read_u64(
			&schedules[i / TIMED_KINDS].due[kind]);

		/* Builds are never urgent, however long ago they were asked for. */
		if (due != 0 && kind == JOB_FILTER)
			due = Max(due, now);
		if (due != 0 && due < *earliest &&
			make_job(&candidate, kind, i / TIMED_KINDS) &&
			!has_worker(candidate.cache, kind, false))
		{
			*job = candidate;
			*earliest = due;
			is_found = true;
		}
	}
	return is_found;
}

/*
 * Give the most urgent job a slot.  If none is due, lowers *next_due to when
 * one will be.  When a slot is freed, the launcher is woken.
 */
bool
jobs_take_due(Job *job, WorkerSlot *slot, TimestampTz *next_due)
{
	TimestampTz now = GetCurrentTimestamp();
	TimestampTz earliest = *next_due;
	bool is_taken = false;

	Assert(state->launcher == MyLatch);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->needs_slot = false;
	if (find_due(job, &earliest, now) && earliest <= now)
		is_taken = take_slot(job, slot);
	else
		*next_due = earliest;
	if (is_taken && job->kind < TIMED_KINDS)
		pg_atomic_write_u64(&schedules[job->cache.number].due[job->kind], 0);
	LWLockRelease(&state->lock);
	return is_taken;
}

/* Returns NULL if the slot has been released since the handle was made. */
static WorkerState *
held_slot(WorkerSlot slot)
{
	WorkerState *held = &state->slots[slot.number];

	Assert(slot.number >= 0 && slot.number < MAX_WORKERS);
	Assert(LWLockHeldByMe(&state->lock));

	return held->is_taken && held->generation == slot.generation ? held : NULL;
}

/* Remove the reloads that this worker had taken. */
static void
finish_reloads(WorkerSlot slot)
{
	Assert(LWLockHeldByMeInMode(&state->lock, LW_EXCLUSIVE));

	for (int i = 0; i < RELOADS; i++)
	{
		if (state->reloads[i].slot == slot.number)
			pg_atomic_write_u64(&state->reloads[i].hash, 0);
	}
}

/*
 * Give up a slot, if it is still held.  Unless its job is done, try it later.
 */
void
jobs_release_slot(WorkerSlot slot, bool is_done)
{
	WorkerState *held;

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if ((held = held_slot(slot)) != NULL)
	{
		held->is_taken = false;
		finish_reloads(slot);
		if (!is_done && held->job.kind < TIMED_KINDS)
			jobs_request(
				held->job.cache, held->job.kind,
				TimestampTzPlusMilliseconds(GetCurrentTimestamp(), RETRY_MS));

		/* With no worker to be had, readers load for themselves. */
		if (!is_done && held->job.kind == JOB_RELOAD &&
			!has_worker(held->job.cache, JOB_RELOAD, false))
			drop_waiting_reloads(held->job.cache);
	}
	LWLockRelease(&state->lock);
	if (held)
		wake_launcher();
}

/* The server has no process to spare, so readers should not wait for one. */
void
jobs_note_failed_start(void)
{
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	state->start_failed_at = GetCurrentTimestamp();
	LWLockRelease(&state->lock);
	ConditionVariableBroadcast(&state->reload_done);
}

/* Returns false if the worker should leave at once. */
bool
jobs_attach_worker(WorkerSlot slot, Job *job)
{
	WorkerState *held;
	bool may_stay;

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	held = held_slot(slot);
	may_stay =
		held && !is_database_blocked(source_id_database(held->job.source));
	if (may_stay)
	{
		Assert(held->pid == 0);
		held->pid = MyProcPid;
		*job = held->job;
	}
	LWLockRelease(&state->lock);
	return may_stay;
}

static Reload *
take_oldest_reload(WorkerSlot slot)
{
	WorkerState *own = &state->slots[slot.number];
	Reload *oldest = NULL;

	Assert(LWLockHeldByMeInMode(&state->lock, LW_EXCLUSIVE));
	Assert(held_slot(slot) == own && own->job.kind == JOB_RELOAD);

	for (int i = 0; i < RELOADS; i++)
	{
		Reload *reload = &state->reloads[i];

		if (pg_atomic_read_u64(&reload->hash) != 0 && reload->slot < 0 &&
			is_same_cache(reload->cache, own->job.cache) &&
			(!oldest || reload->since < oldest->since))
			oldest = reload;
	}
	own->is_busy = oldest != NULL;
	if (oldest)
	{
		oldest->slot = slot.number;
		oldest->since = GetCurrentTimestamp();
	}
	return oldest;
}

/*
 * Finish the worker's last reload and take the next.  *hash must be zero at the
 * first call.  Returns false if the worker should exit.
 */
bool
jobs_next_reload(WorkerSlot slot, uint64 *hash)
{
	TimestampTz started = GetCurrentTimestamp();
	bool should_leave = false;
	Reload *reload = NULL;

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	finish_reloads(slot);
	LWLockRelease(&state->lock);
	ConditionVariableBroadcast(&state->reload_done);

	ConditionVariablePrepareToSleep(&state->reload_requested);
	for (;;)
	{
		LWLockAcquire(&state->lock, LW_EXCLUSIVE);

		/* Exit if a job needs the slot, but do at least one reload. */
		should_leave = state->needs_slot;
		if ((!should_leave || *hash == 0) &&
			(reload = take_oldest_reload(slot)) != NULL)
			*hash = pg_atomic_read_u64(&reload->hash);
		LWLockRelease(&state->lock);

		if (reload || should_leave ||
			TimestampDifferenceExceeds(started, GetCurrentTimestamp(),
									   IDLE_TIMEOUT_MS))
			break;
		ConditionVariableTimedSleep(&state->reload_requested, POLL_MS,
									compat_wait_event("CachethruIdle"));
	}
	ConditionVariableCancelSleep();

	/* Others may be queued behind this one. */
	wake_launcher();
	return reload != NULL;
}
