/*
 * jobs.h
 *		Work that is waiting for background workers, and who is doing it.
 */
#ifndef CACHETHRU_JOBS_H
#define CACHETHRU_JOBS_H

#include "shmem/registry.h"

/* The most that cachethru.max_workers can be. */
#define MAX_WORKERS 64

typedef enum JobKind
{
	JOB_REFRESH, /* reload a cache's entries that are in use */
	JOB_FILTER,	 /* build its Bloom filter */
	JOB_RELOAD,	 /* reload the keys that readers have asked for */
	JOB_DISCOVER /* find the caches of a database that need the first two */
} JobKind;

typedef struct Job
{
	JobKind kind;
	SourceId source; /* a database, for JOB_DISCOVER */
	CacheSlot cache;
} Job;

/*
 * A handle on one of the max_workers slots.  Slots are reused; the generation
 * tells their holders apart.
 */
typedef struct WorkerSlot
{
	int number;
	uint32 generation;
} WorkerSlot;

extern void jobs_attach(bool create);

/* For anyone. */
extern void jobs_request(CacheSlot cache, JobKind kind, TimestampTz due);
extern void jobs_request_reload(CacheSlot cache, uint64 hash);
extern bool jobs_await_reload(uint64 hash, TimestampTz asked_at, int timeout);
extern void jobs_forget(CacheSlot cache);
extern void jobs_clear_database(Oid database);

/* For the launcher. */
extern void jobs_set_launcher(bool is_running);
extern bool jobs_take_due(Job *job, WorkerSlot *slot, TimestampTz *next_due);
extern bool jobs_take_slot(const Job *job, WorkerSlot *slot);
extern void jobs_note_failed_start(void);
extern void jobs_release_slot(WorkerSlot slot, bool is_done);

/* For a worker. */
extern bool jobs_attach_worker(WorkerSlot slot, Job *job);
extern bool jobs_next_reload(WorkerSlot slot, uint64 *hash);

#endif
