/*
 * reach.h
 *		Scope "join": the words of the rows that one key's joins reach.
 */
#ifndef CACHETHRU_REACH_H
#define CACHETHRU_REACH_H

#include "lookup/lookup.h"

/* The SECTION_EXTRA of an exact entry. */
typedef struct Reach
{
	uint64 digest;
	uint32 words[FLEXIBLE_ARRAY_MEMBER]; /* see stamp_word_number() */
} Reach;

extern Reach *reach_collect(const Request *request, const Lookup *lookup,
							Size *size);
extern bool reach_is_unchanged(const Request *request, const EntryRef *entry);

#endif
