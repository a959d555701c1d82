/*
 * watch.h
 *		What a table's trigger does for one cache, as the trigger's arguments.
 */
#ifndef CACHETHRU_WATCH_H
#define CACHETHRU_WATCH_H

#include "nodes/pg_list.h"

/* How many a watch takes.  The first is the name of its cache. */
#define WATCH_ARGUMENTS 3

typedef struct Watch
{
	char *cache_name;

	/*
	 * For each key position, the term that carries it; see rowkey.c.  With
	 * none, a write drops the whole cache.
	 */
	List *key_terms;

	/* If not zero, the terms are what the table is joined by instead. */
	int join_number;

	/* An UPDATE that changes none of these drops nothing. */
	List *read_names;
	bool reads_all;
} Watch;

extern List *watches_from_arguments(char **arguments, int count);
extern List *watches_to_arguments(List *watches);
extern bool watches_cover(List *watches, const Watch *needed);

#endif
