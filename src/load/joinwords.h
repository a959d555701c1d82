/*
 * joinwords.h
 *		Scope "join": the words of the rows that one key's joins reach.
 */
#ifndef CACHETHRU_JOINWORDS_H
#define CACHETHRU_JOINWORDS_H

#include "lookup/lookup.h"

/* The SECTION_EXTRA of an exact entry. */
typedef struct JoinWords
{
	uint64 digest;
	uint32 words[FLEXIBLE_ARRAY_MEMBER]; /* see stamp_word_number() */
} JoinWords;

extern JoinWords *joinwords_collect(const Request *request,
									const Lookup *lookup, Size *size);
extern bool joinwords_is_unchanged(const Request *request,
								   const EntryRef *entry);

#endif
