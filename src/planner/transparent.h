/*
 * transparent.h
 *		Answering a plain SELECT from a cache.
 *
 * recognize.c finds the reads by key in a statement, and misscost.c says which
 * of them a cache cannot make slower.  substitute.c replaces each source with
 * a call to a marker function, cachepath.c turns that call into a custom scan,
 * and cachescan.c runs it.  fallback.c swaps in the ordinary plan for an
 * execution that the scan does not suit.
 */
#ifndef CACHETHRU_TRANSPARENT_H
#define CACHETHRU_TRANSPARENT_H

#include "executor/execdesc.h"
#include "nodes/extensible.h"
#include "optimizer/planner.h"

#include "lookup/reader.h"

#define CACHE_SCAN_NAME "cachethru"

/* Sets of columns hold their numbers, and this one for all of them. */
#define ALL_COLUMNS 0

/* What the plain statement is sure to need of the rows that have its keys. */
typedef struct Demand
{
	Bitmapset *computed;  /* columns that it evaluates */
	Bitmapset *returned;  /* those that the client gets as they are */
	double row_limit;	  /* after which it may stop; infinite if it cannot */
	bool is_filtered;	  /* by further conditions */
	bool filters_key;	  /* some may reject a key without reading it */
	bool is_streamed;	  /* each row goes to the client, perhaps sorted */
	AttrNumber sorted_by; /* the first column of ORDER BY, if it is streamed */
} Demand;

/*
 * The rows of all keys are in memory at once, so longer lists of keys use the
 * ordinary plan.
 */
#define MAX_KEYS_OF_ONE_ROW 10000
#define MAX_KEYS_OF_MANY_ROWS 50

/* The flags of a cache scan. */
#define SCAN_MANY_ROWS 0x01	  /* a key may have any number of rows */
#define SCAN_HITS_ONLY 0x02	  /* a load may cost more than the statement */
#define SCAN_UPDATABLE 0x04	  /* WHERE CURRENT OF may work on the source */
#define SCAN_OMITS_LARGE 0x08 /* it was chosen because nothing is TOASTed */
#define SCAN_READS_ON 0x10	  /* a load goes on past a key's one row */
#define SCAN_KEY_LIST 0x20	  /* the list of keys may be too long */

/* With any of these, some executions need the ordinary plan. */
#define SCAN_MAY_FALL_BACK (~SCAN_OMITS_LARGE)

/* A query whose one relation is a transparent cache's source, read by key. */
typedef struct KeyedRead
{
	Query *query;
	int varno;
	Reader *reader;
	List *values;	  /* by key part */
	int array_part;	  /* whose value is an array of keys, or -1 */
	double key_count; /* infinite if it is not known yet */
	Demand demand;
	int flags;
} KeyedRead;

/* The marker's arguments.  A column number and a value follow for each part. */
typedef enum MarkerArgument
{
	MARKER_ROW_TYPE,
	MARKER_SOURCE,
	MARKER_FLAGS,
	MARKER_ARRAY_PART,
	MARKER_KEY
} MarkerArgument;

/* The members of a cache scan's custom_private. */
typedef enum ScanField
{
	SCAN_SOURCE,	 /* a list of one OID */
	SCAN_FLAGS,		 /* a list of one integer */
	SCAN_ARRAY_PART, /* the same */
	SCAN_KEY_ATTNOS,
	SCAN_OUTPUT_ATTNOS, /* zero for the whole row */
	SCAN_ORDINARY,		/* these two: see fallback.c */
	SCAN_IS_GENERIC
} ScanField;

static inline Oid
scan_source(const CustomScan *scan)
{
	return linitial_oid(list_nth(scan->custom_private, SCAN_SOURCE));
}

static inline int
scan_integer(const CustomScan *scan, ScanField field)
{
	Assert(field == SCAN_FLAGS || field == SCAN_ARRAY_PART);

	return linitial_int(list_nth(scan->custom_private, field));
}

/* substitute.c */
extern void transparent_init(void);
extern PlannedStmt *transparent_plan(planner_hook_type next, Query *query,
									 const char *text, int options,
									 ParamListInfo parameters);
extern void transparent_replan(void);
extern PlannedStmt *transparent_plan_ordinary(Query *query, const char *text,
											  ParamListInfo parameters);

/* recognize.c */
extern List *transparent_find_reads(Query *query);
extern bool transparent_was_seen(void);
extern Node *transparent_bound_value(Node *clause, int varno,
									 const KeyColumn *key, bool *is_array);

/* misscost.c */
extern bool transparent_is_harmless(KeyedRead *read);
extern void transparent_recheck_toast(Reader *reader);

/* cachepath.c */
extern Oid transparent_marker(void);
extern List *transparent_scans_of(const PlannedStmt *plan);
extern void transparent_plan_init(void);

/* cachescan.c */
extern Node *transparent_create_state(CustomScan *plan);
extern bool transparent_declines(const CustomScan *scan,
								 ParamListInfo parameters, bool stops_early);

/* fallback.c */
extern void transparent_keep_query(PlannedStmt *plan, Query *query,
								   bool is_generic);
extern void transparent_choose_plan(QueryDesc *query, int flags);

#endif
