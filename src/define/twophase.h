/*
 * twophase.h
 *		Remembering which caches a prepared transaction has changed.
 */
#ifndef CACHETHRU_TWOPHASE_H
#define CACHETHRU_TWOPHASE_H

#include "nodes/pg_list.h"

extern void twophase_mark(Oid relid);
extern bool twophase_is_marked(Oid relid);
extern List *twophase_list_marked(void);

#endif
