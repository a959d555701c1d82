/*
 * callers.h
 *		From a view or a function up to the caches that may use it.
 */
#ifndef CACHETHRU_CALLERS_H
#define CACHETHRU_CALLERS_H

#include "nodes/pg_list.h"

extern Oid callers_view_of_rule(Oid rule);
extern List *callers_find_caches(List *views, List *functions);

#endif
