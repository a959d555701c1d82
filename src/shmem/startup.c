/*
 * startup.c
 *		Reserving shared memory, and attaching each module to its share.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/shmem.h"

#include "shmem/filter.h"
#include "shmem/flight.h"
#include "shmem/jobs.h"
#include "shmem/progress.h"
#include "shmem/registry.h"
#include "shmem/segment.h"
#include "shmem/stamps.h"
#include "shmem/startup.h"
#include "shmem/store.h"

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

static void
request_memory(void)
{
	if (next_request_hook)
		next_request_hook();
	RequestAddinShmemSpace(segment_size());
}

static void
attach_memory(void)
{
	bool is_new;

	if (next_startup_hook)
		next_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	is_new = segment_open();
	registry_attach(is_new);
	stamps_attach(is_new);
	flight_attach(is_new);
	filter_attach(is_new);
	jobs_attach(is_new);
	progress_attach(is_new);

	/* The store must be last: it takes all that is left. */
	store_attach(is_new);
	LWLockRelease(AddinShmemInitLock);

	segment_attached = true;
}

void
startup_reserve_memory(void)
{
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}
