/*
 * warm.h
 *		Loading keys ahead of the traffic.
 */
#ifndef CACHETHRU_WARM_H
#define CACHETHRU_WARM_H

#include "lookup/request.h"

extern int64 warm_keys(Oid relid, Lookup *lookups, int count);
extern int64 warm_all(Oid relid);

#endif
