/*
 * worker.h
 *		A background worker: one job, in one database.
 */
#ifndef CACHETHRU_WORKER_H
#define CACHETHRU_WORKER_H

#include "shmem/jobs.h"

extern PGDLLEXPORT void cachethru_worker_main(Datum argument);
extern void worker_override_settings(void);

/* The jobs.  One that returns false is tried again a little later. */
extern bool build_filter(const Job *job);
extern bool refresh_entries(const Job *job);
extern void reload_entries(const Job *job, WorkerSlot slot);

/* For the jobs. */
extern ErrorData *worker_transact(void (*step)(void *argument), void *argument,
								  int timeout);

#endif
