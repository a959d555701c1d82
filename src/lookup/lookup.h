/*
 * lookup.h
 *		The one read path.
 */
#ifndef CACHETHRU_LOOKUP_H
#define CACHETHRU_LOOKUP_H

#include "lookup/request.h"

extern void lookup_run(Reader *reader, Form form, Lookup *lookups, int count);

/* The same, for a caller that has begun the request itself. */
extern void lookup_answer(const Request *request, Lookup *lookups, int count);

#endif
