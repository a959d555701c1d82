/*
 * planwork.h
 *		What kinds of work the plan for one key of a source does.
 */
#ifndef CACHETHRU_PLANWORK_H
#define CACHETHRU_PLANWORK_H

#include "analyze/analysis.h"

typedef struct PlanWork
{
	bool is_known;	/* false if the query could not be planned */
	int scans;		/* of relations and functions */
	int heap_scans; /* those that an index does not answer alone */
	int sorts;
	int calls;			   /* of anything that may be slow, or fail */
	int width;			   /* of a row of the result */
	bool is_narrowed;	   /* the key is a condition of some scan */
	bool drops_duplicates; /* so a first row may come long before the end */
	Cost fixed_cost;	   /* of the scans that are the same for every key */
} PlanWork;

extern PlanWork planwork_of(const Analysis *analysis, const Bitmapset *columns,
							AttrNumber sorted_by);

#endif
