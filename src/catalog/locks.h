/*
 * locks.h
 *		Locking tables to change their triggers, without stalling their writers.
 */
#ifndef CACHETHRU_LOCKS_H
#define CACHETHRU_LOCKS_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

extern List *locks_add_table(List *requests, Oid relid, LOCKMODE mode);
extern bool locks_acquire(List *requests, bool keep_trying);

#endif
