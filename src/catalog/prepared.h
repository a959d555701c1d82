/*
 * prepared.h
 *		Remembering which caches a prepared transaction has changed.
 */
#ifndef CACHETHRU_PREPARED_H
#define CACHETHRU_PREPARED_H

#include "nodes/pg_list.h"

extern void prepared_mark(Oid relid);
extern bool prepared_is_marked(Oid relid);
extern List *prepared_list_marked(void);

#endif
