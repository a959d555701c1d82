/*
 * miss.h
 *		Answering keys from the source: once for everyone, if it can be.
 */
#ifndef CACHETHRU_MISS_H
#define CACHETHRU_MISS_H

#include "lookup/request.h"

/* Where the time of one call went, in microseconds. */
typedef struct Timing
{
	TimestampTz started;
	int64 loading;
	int64 waiting;
	bool waited_in_vain; /* and then had to load the key after all */
} Timing;

extern void miss_answer(const Request *request, List *lookups, Timing *timing);
extern void miss_count_overhead(const Request *request, const Timing *timing);
extern void miss_read_source(const Request *request, List *lookups);

#endif
