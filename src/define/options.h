/*
 * options.h
 *		The options of a cache, and the JSON that stores them.
 */
#ifndef CACHETHRU_OPTIONS_H
#define CACHETHRU_OPTIONS_H

#include "analyze/source.h"

/* The arguments of cache_create() that follow the source and the key. */
#define OPTION_ARGUMENTS 12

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
