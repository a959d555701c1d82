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
	JOB_SURVEY	 /* find the caches of a database that need the first two */
} JobKind;

typedef struct Job
{
	JobKind kind;
	Oid database;
	Oid relid;
	CacheId cache;
} Job;

/* A place for one worker.  The ticket tells its holders apart. */
typedef struct Seat
{
	int number;
	uint32 ticket;
} Seat;

extern void jobs_attach(bool create);

/* For anyone. */
extern void jobs_request(CacheId cache, JobKind kind, TimestampTz due);
extern void jobs_request_reload(CacheId cache, uint64 hash);
extern bool jobs_await_reload(uint64 hash, TimestampTz asked_at, int timeout);
extern void jobs_forget(CacheId cache);
extern void jobs_clear_database(Oid database);

/* For the launcher. */
extern void jobs_set_launcher(bool is_running);
extern bool jobs_take_due(Job *job, Seat *seat, TimestampTz *next_due);
extern bool jobs_take_seat(const Job *job, Seat *seat);
extern void jobs_note_failed_start(void);
extern void jobs_vacate(Seat seat, bool is_done);

/* For a worker. */
extern bool jobs_sit(Seat seat, Job *job);
extern bool jobs_next_reload(Seat seat, uint64 *hash);

#endif
