/*
 * joinwords.h
 *		Scope "join": the words of the rows that one key's joins reach.
 */
#ifndef CACHETHRU_JOINWORDS_H
#define CACHETHRU_JOINWORDS_H

#include "load/load.h"

extern uint32 *joinwords_collect(const Load *load, const Datum *values,
								 const uint64 *hashes, int *count);

#endif
