/*
 * savings.c
 *		How much time a cache has saved, net of what it has cost.
 *
 * A lookup that the cache answered saved the mean time of a load.  There is one
 * mean for keys with rows and one for absent keys, which can be far cheaper.
 * Misses and background loads are timed in miss.c.  Hits are not, since reading
 * the clock would nearly double their cost.  All times are in microseconds.
 */
#include "postgres.h"

#include "lookup/request.h"
#include "lookup/savings.h"

/* What it takes to look for a key, and to copy its entry out. */
#define LOOKUP_TIME 0.08
#define COPY_TIME_PER_BYTE 0.0001

/* A batch's time is shared out with one part for each key and each row. */
void
savings_count_load(int64 *counts, List *lookups, int64 elapsed)
{
	int64 keys = list_length(lookups);
	int64 absent = 0;
	int64 rows = 0;
	int64 absent_time;
	ListCell *cell;

	foreach(cell, lookups)
	{
		int64 row_count = ((Lookup *) lfirst(cell))->answer.row_count;

		rows += row_count;
		absent += row_count == 0;
	}
	absent_time = absent > 0 ? elapsed * absent / (keys + rows) : 0;

	counts[COUNTER_FOUND_KEYS] += keys - absent;
	counts[COUNTER_FOUND_ROWS] += rows;
	counts[COUNTER_FOUND_TIME] += elapsed - absent_time;
	counts[COUNTER_ABSENT_KEYS] += absent;
	counts[COUNTER_ABSENT_TIME] += absent_time;
}

static double
total(uint16 number, Counter counter)
{
	return (double) registry_read(number, counter);
}

static double
mean(uint16 number, Counter sum, Counter count)
{
	double divisor = total(number, count);

	return divisor > 0 ? total(number, sum) / divisor : 0;
}

/* A Bloom filter may let no absent key through; one row is the next best. */
static double
absent_key_time(uint16 number)
{
	return total(number, COUNTER_ABSENT_KEYS) > 0 ?
			   mean(number, COUNTER_ABSENT_TIME, COUNTER_ABSENT_KEYS) :
			   mean(number, COUNTER_FOUND_TIME, COUNTER_FOUND_ROWS);
}

/* Negative if plain queries would have been quicker. */
double
savings_estimate(uint16 number)
{
	double found = total(number, COUNTER_HITS) +
				   total(number, COUNTER_STALE_HITS) +
				   total(number, COUNTER_MISSES_RELOADED);
	double absent = total(number, COUNTER_NEGATIVE_HITS) +
					total(number, COUNTER_BLOOM_REJECTS);
	double lookups = found + absent + total(number, COUNTER_MISSES) +
					 total(number, COUNTER_BYPASSES);
	double copied_bytes = found * mean(number, COUNTER_BYTES, COUNTER_ENTRIES);

	return found * mean(number, COUNTER_FOUND_TIME, COUNTER_FOUND_KEYS) +
		   absent * absent_key_time(number) - lookups * LOOKUP_TIME -
		   copied_bytes * COPY_TIME_PER_BYTE - total(number, COUNTER_OVERHEAD);
}
