/*
 * query.h
 *		Loading keys with the plain query, as the caller and under its snapshot.
 */
#ifndef CACHETHRU_QUERY_H
#define CACHETHRU_QUERY_H

#include "lookup/lookup.h"

extern double query_expected_bytes(Reader *reader);
extern void query_load(const Request *request, List *lookups);

#endif
