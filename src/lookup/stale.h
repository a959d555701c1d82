/*
 * stale.h
 *		Serving an entry past its ttl: hot_ttl and stale_if_error.
 */
#ifndef CACHETHRU_STALE_H
#define CACHETHRU_STALE_H

#include "lookup/lookup.h"

extern bool stale_serve(const Request *request, Lookup *lookup,
						const EntryRef *entry);
extern List *stale_await_reloads(const Request *request, List *lookups);
extern bool stale_is_within_hot_ttl(const CacheOptions *options,
									const EntryHeader *header);
extern bool stale_is_dead(const CacheOptions *options,
						  const EntryHeader *header);

#endif
