/*
 * segment.h
 *		The one block of shared memory, and how it is divided.
 */
#ifndef CACHETHRU_SEGMENT_H
#define CACHETHRU_SEGMENT_H

#include "storage/lwlock.h"

/* False unless the library is in shared_preload_libraries. */
extern bool segment_attached;

/* Secret and drawn at each start, so that nobody can plan a collision. */
extern uint64 segment_seed;

extern bool segment_open(void);
extern Size segment_size(void);

/*
 * For the modules' attach functions.  Every process must make the same calls in
 * the same order, to get the same addresses.
 */
extern void *segment_take(Size size);
extern Size segment_remaining(void);
extern void segment_init_lock(LWLock *lock);

#endif
