/*
 * transparent.h
 *		Answering a plain SELECT from a cache.
 *
 * recognize.c replaces a source in the query with a call to a marker function,
 * plan.c turns that call into a custom scan, and execute.c runs it.
 */
#ifndef CACHETHRU_TRANSPARENT_H
#define CACHETHRU_TRANSPARENT_H

#include "nodes/extensible.h"

#include "lookup/reader.h"

#define CACHE_SCAN_NAME "cachethru"

/* The marker's arguments.  A column number and a value follow for each part. */
typedef enum MarkerArgument
{
	MARKER_ROW_TYPE,
	MARKER_SOURCE,
	MARKER_ROWS,
	MARKER_ARRAY_PART, /* whose value is an array of keys, or -1 */
	MARKER_KEY
} MarkerArgument;

/* The members of a cache scan's custom_private. */
typedef enum ScanField
{
	SCAN_SOURCE,	 /* a list of one OID */
	SCAN_ARRAY_PART, /* a list of one integer */
	SCAN_KEY_ATTNOS,
	SCAN_OUTPUT_ATTNOS /* zero for the whole row */
} ScanField;

/* recognize.c */
extern void transparent_init(void);
extern void transparent_replan(void);
extern Node *transparent_bound_value(Node *clause, int varno,
									 const KeyColumn *key, bool *is_array);

/* worth.c */
typedef struct KeyEstimate
{
	double rows;
	bool is_small; /* a hit beats any plan at all */
	bool is_storable;
} KeyEstimate;

extern KeyEstimate transparent_estimate(Reader *reader);
extern Cost transparent_cost(double rows);
extern Cost transparent_ordinary_cost(Query *query, const char *text,
									  ParamListInfo parameters);

/* plan.c */
extern Oid transparent_marker(void);
extern void transparent_plan_init(void);

/* execute.c */
extern Node *transparent_create_state(CustomScan *plan);

#endif
