/*
 * query.h
 *		Loading keys with the plain query, as the caller and under its snapshot.
 */
#ifndef CACHETHRU_QUERY_H
#define CACHETHRU_QUERY_H

#include "load/load.h"

extern bool query_load(const Load *load, List *keys);
extern bool query_is_running(void);

#endif
