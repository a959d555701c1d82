/*
 * cachethru.c
 *		A read-through cache in shared memory: its settings and start-up.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "define/cachenames.h"
#include "define/definition.h"
#include "hooks.h"
#include "invalidate/ddlstamps.h"
#include "planner/transparent.h"
#include "settings.h"
#include "shmem/jobs.h"
#include "shmem/startup.h"
#include "util/catalogchanges.h"
#include "worker/launcher.h"

PG_MODULE_MAGIC;

#define KB_PER_MB 1024
#define MAX_MEMORY_KB (256 * KB_PER_MB * KB_PER_MB)
#define MIN_ENTRIES 100

int cachethru_memory = 256 * KB_PER_MB;
int cachethru_max_entries = 0;
int cachethru_k = 3;
int cachethru_max_entry_size = 1024 * 1024;
int cachethru_wait_timeout = 2 * 60 * 1000;
int cachethru_stale_timeout = 5000;
int cachethru_max_workers = 4;
bool cachethru_enabled = true;

extern PGDLLEXPORT void _PG_init(void);

static bool
check_max_entries(int *value, void **extra, GucSource source)
{
	GUC_check_errdetail("It must be at least %d, or 0 to derive it from "
						"cachethru.memory.",
						MIN_ENTRIES);
	return *value == 0 || *value >= MIN_ENTRIES;
}

static void
assign_enabled(bool value, void *extra)
{
	if (value != cachethru_enabled)
		transparent_replan();
}

/* These can be defined only while the postmaster starts. */
static void
define_memory_settings(void)
{
	DefineCustomIntVariable(
		"cachethru.memory",
		"Shared memory for all caches and their bookkeeping.", NULL,
		&cachethru_memory, cachethru_memory, KB_PER_MB, MAX_MEMORY_KB,
		PGC_POSTMASTER, GUC_UNIT_KB, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"cachethru.max_entries", "Most entries in all caches together.",
		"0 derives it from cachethru.memory.", &cachethru_max_entries,
		cachethru_max_entries, 0, INT_MAX, PGC_POSTMASTER, 0, check_max_entries,
		NULL, NULL);
}

static void
define_settings(void)
{
	DefineCustomIntVariable("cachethru.k", "The K of LRU-K eviction.", NULL,
							&cachethru_k, cachethru_k, 1, MAX_K, PGC_SIGHUP, 0,
							NULL, NULL, NULL);
	DefineCustomIntVariable(
		"cachethru.max_entry_size", "Largest result that is stored.",
		"Larger ones are answered from the source each time.",
		&cachethru_max_entry_size, cachethru_max_entry_size, 1,
		MaxAllocSize / 2, PGC_SIGHUP, GUC_UNIT_BYTE, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"cachethru.wait_timeout",
		"How long to wait for another connection's load of a key.",
		"After it, one waiter starts its own load. 0 never waits.",
		&cachethru_wait_timeout, cachethru_wait_timeout, 0, INT_MAX,
		PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"cachethru.stale_timeout",
		"How long to wait for the source before serving a stale_if_error copy.",
		NULL, &cachethru_stale_timeout, cachethru_stale_timeout, 0, INT_MAX,
		PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"cachethru.max_workers", "Most background workers at a time.",
		"They count towards max_worker_processes.", &cachethru_max_workers,
		cachethru_max_workers, 1, MAX_WORKERS, PGC_SIGHUP, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable(
		"cachethru.enabled", "Answers lookups from the cache.",
		"Off bypasses it. Invalidation never stops.", &cachethru_enabled,
		cachethru_enabled, PGC_USERSET, 0, NULL, assign_enabled, NULL);
}

/* Without preloading there is no cache, but definitions and lookups work. */
void
_PG_init(void)
{
	define_settings();
	if (process_shared_preload_libraries_in_progress)
	{
		define_memory_settings();
		MarkGUCPrefixReserved("cachethru");
		startup_reserve_memory();
		ddlstamps_init();
		launcher_register();
		transparent_init();
	}
	catalogchanges_init();
	cachenames_init();
	definitions_init();
	xactend_register();
	hooks_install();
}
