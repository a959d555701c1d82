/*
 * options.h
 *		The options of a cache, and the JSON that stores them.
 */
#ifndef CACHETHRU_OPTIONS_H
#define CACHETHRU_OPTIONS_H

#include "nodes/pg_list.h"

/* A set of key columns is a 32-bit mask. */
#define MAX_KEY_COLUMNS 32

/* The arguments of cache_create() that follow the source and the key. */
#define OPTION_ARGUMENTS 12

/* With defaults filled in.  Durations are milliseconds, and zero is none. */
typedef struct CacheOptions
{
	char *name; /* ties the cache to the arguments of its triggers */
	int key_count;
	char *search_path; /* of cache_create(), if its functions need it */
	char *consistency;
	int64 ttl;
	int64 negative_ttl;
	double jitter;
	int64 hot_ttl;
	int64 stale_if_error;
	int64 refresh_every;
	bool bloom;
	int admit_after;
	char *vary_by; /* NULL if not given */
	bool trust_immutable;
	bool transparent;

	/* Derived from the above. */
	int format;
	bool is_exact;
	bool uses_workers; /* to reload entries */
	List *vary_by_names;
} CacheOptions;

extern char *options_to_json(const char *name, int key_count,
							 const char *search_path,
							 const NullableDatum *arguments);
extern CacheOptions options_from_json(const char *json);
extern void options_to_arguments(const CacheOptions *options,
								 NullableDatum *arguments);

/* Is its one result loaded from the start, and never evicted? */
static inline bool
options_keep_loaded(const CacheOptions *options)
{
	return options->key_count == 0 && options->refresh_every > 0;
}

#endif
