/*
 * cachenames.h
 *		Finding caches by name.
 */
#ifndef CACHETHRU_CACHENAMES_H
#define CACHETHRU_CACHENAMES_H

#include "nodes/pg_list.h"

extern void cachenames_init(void);
extern List *cachenames_sources(const char *name);
extern int cachenames_count(const char *name);
extern char *cachenames_choose(Oid relid);

#endif
