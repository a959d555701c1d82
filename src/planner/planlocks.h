/*
 * planlocks.h
 *		Putting a lookup's source into the plan of the statement that calls it.
 */
#ifndef CACHETHRU_PLANLOCKS_H
#define CACHETHRU_PLANLOCKS_H

#include "nodes/parsenodes.h"

#include "analyze/analysis.h"

extern void planlocks_init(void);
extern bool planlocks_allow_new_snapshot(const Query *query);
extern void planlocks_note_source(const Analysis *analysis);
extern bool planlocks_cover_all(const Analysis *analysis);
extern void planlocks_forbid_workers(void);
extern RangeTblEntry *planlocks_make_entry(Oid relid);

#endif
