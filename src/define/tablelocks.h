/*
 * tablelocks.h
 *		Locking tables to change their triggers, without stalling their writers.
 */
#ifndef CACHETHRU_TABLELOCKS_H
#define CACHETHRU_TABLELOCKS_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

extern List *tablelocks_add_table(List *requests, Oid relid, LOCKMODE mode);
extern bool tablelocks_acquire(List *requests, bool keep_trying);

#endif
