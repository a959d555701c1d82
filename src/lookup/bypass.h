/*
 * bypass.h
 *		The rules for when a lookup may not use the cache.
 */
#ifndef CACHETHRU_BYPASS_H
#define CACHETHRU_BYPASS_H

#include "load/load.h"
#include "shmem/registry.h"

/* Each returns BYPASS_NONE if its rules allow the lookup. */
extern BypassReason bypass_for_cache(const Definition *definition,
									 CacheSlot cache, Snapshot snapshot,
									 const SnapshotBounds *bounds);
extern BypassReason bypass_for_caller(const Definition *definition,
									  CacheSlot cache, Snapshot snapshot,
									  const SnapshotBounds *bounds,
									  BypassReason access);
extern BypassReason bypass_for_settings(const Analysis *analysis);
extern BypassReason bypass_for_key(KeyKind kind);

extern const char *bypass_describe(BypassReason reason,
								   const Definition *definition);

#endif
