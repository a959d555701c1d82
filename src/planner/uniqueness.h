/*
 * uniqueness.h
 *		Proving that a relation has at most one row for a key.
 */
#ifndef CACHETHRU_UNIQUENESS_H
#define CACHETHRU_UNIQUENESS_H

#include "nodes/parsenodes.h"

extern bool uniqueness_holds(RangeTblEntry *entry, const Bitmapset *columns);

#endif
