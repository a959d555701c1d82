/*
 * planlocks.h
 *		Putting a lookup's source into the plan of the statement that calls it.
 */
#ifndef CACHETHRU_PLANLOCKS_H
#define CACHETHRU_PLANLOCKS_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

#include "analyze/analysis.h"

/* One call of the planner.  Its fields are private. */
typedef struct Planning
{
	struct Planning *outer;
	MemoryContext context;
	const Query *statement; /* NULL for a cursor's */
	List *sources;			/* their Analyses */
	bool omits_partitions;
	bool forbids_workers;
} Planning;

extern void planlocks_begin(Planning *planning, const Query *query,
							int options);
extern void planlocks_end(const Planning *planning);
extern void planlocks_finish_plan(const Planning *planning, PlannedStmt *plan);

extern Oid planlocks_lock_constant(const Node *argument);
extern bool planlocks_allow_new_snapshot(const Query *query);
extern void planlocks_note_source(const Analysis *analysis);
extern bool planlocks_cover_all(const Analysis *analysis);
extern void planlocks_forbid_workers(void);

#endif
