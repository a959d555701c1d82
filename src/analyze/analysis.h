/*
 * analysis.h
 *		The result of analyzing a source: everything that its rows depend on.
 */
#ifndef CACHETHRU_ANALYSIS_H
#define CACHETHRU_ANALYSIS_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "nodes/bitmapset.h"

#include "analyze/source.h"

/*
 * Where a set of values comes from, given a key.  It is either one part of the
 * key, or a column of those rows of a table that matter for the key.
 */
typedef struct ValueOrigin
{
	KeyType type;
	struct TableRef *from; /* the table, or NULL for a part of the key */
	AttrNumber attno;	   /* its column */
	int number;			   /* below origin_count; the key's parts come first */
	int restriction_count; /* how many keymap.c has derived from it */
} ValueOrigin;

/*
 * "column IN (the origin's values)", a condition that every row which matters
 * for a key satisfies.  keymap.c derives these.
 */
typedef struct Restriction
{
	AttrNumber attno;
	Node *expression; /* instead of a column, if attno is invalid */
	ValueOrigin *origin;
} Restriction;

/* One reference to a table or a materialized view.  A self-join has two. */
typedef struct TableRef
{
	Oid relid;
	bool is_materialized;
	TupleDesc desc;
	List *leaves;		/* itself, or the partitions that hold its rows */
	List *descendants;	/* its partitions or children, at all levels */
	Bitmapset *columns; /* those that are read, numbered as in selectedCols */

	/*
	 * For an exact cache only.  The values that a written row has in the
	 * restricted columns decide which entries the write drops.
	 */
	List *restrictions; /* NIL if any row may matter for any key */
	List *terms;	/* their columns or expressions, as text; see rowkey.c */
	bool is_joined; /* some of their origins are other tables' columns */
	struct Watch *watch; /* NULL for a materialized view */
	List *join_columns;	 /* its ValueOrigins that restrict other tables */
} TableRef;

/* Which entries a write to one row drops. */
typedef enum Scope
{
	SCOPE_KEY,	/* those of the key that is in the row */
	SCOPE_JOIN, /* those whose joins lead to the row */
	SCOPE_ALL
} Scope;

/* What an exact cache needs of one table, over all its TableRefs. */
typedef struct Dependency
{
	Oid relid;
	int number;	 /* its position in Analysis.dependencies, from 1 */
	Scope scope; /* the widest */
	List *leaves;
	List *watches; /* none if only DDL can change it */
} Dependency;

/* A relation that the plain query needs SELECT on. */
typedef struct RelationUse
{
	Oid relid;
	Oid role;			/* who needs it, or InvalidOid for the caller */
	Bitmapset *columns; /* numbered as in selectedCols */
	bool has_row_security;
	bool is_in_function; /* which the plain query may never call */
} RelationUse;

/* A function that the plain query needs EXECUTE on. */
typedef struct FunctionUse
{
	Oid function;
	Oid role; /* who needs it, or InvalidOid for the caller */
} FunctionUse;

/* Why a source cannot be cached, as the error that cache_create() raises. */
typedef struct Refusal
{
	int sqlstate;
	char *message; /* NULL if it can be cached */
	const char *hint;
} Refusal;

/*
 * What parsing or planning may turn into a constant in the body of a SQL
 * function.  A plan that is kept would keep that value too (invariant 15).
 */
typedef enum Folded
{
	FOLDED_NOTHING,
	FOLDED_USUAL_SETTINGS, /* a value that follows the time zone or the like */
	FOLDED_ANYTHING		   /* one that follows a table, the role or the clock */
} Folded;

/* analyze_source() fills this in, and nothing changes it afterwards. */
typedef struct Analysis
{
	Source source;
	HeapTupleHeader row_header; /* type_row_header() of the source's rows */
	int row_traits;				/* and their TypeTraits */

	Refusal refusal;
	uint64 fingerprint; /* of the definition, row type, rules and functions */

	List *relations; /* OIDs of those that it names, which a reader locks */
	List *related;	 /* and of others whose locks and DDL matter */
	List *tables;	 /* TableRefs */
	List *relation_uses;
	List *function_uses;

	/* For an exact cache only. */
	List *dependencies;
	List *join_order; /* the TableRefs that a load visits; see joinwords.c */
	int origin_count; /* the key's parts, and all tables' join_columns */

	/* What else a result depends on, and so its variant (invariant 13). */
	List *settings; /* their names, as String nodes */
	bool runs_code; /* any expression, so formatting settings and such count */
	bool reads_time_settings; /* those of TRAIT_TIME_SETTINGS */
	bool reads_role;
	bool reads_session_role;
	bool reads_search_path;

	/* When the source must be analyzed again, besides after DDL on it. */
	bool parses_code;	 /* for each role and search_path */
	bool uses_any_name;	 /* when a new object might hide one that it names */
	bool checks_domains; /* when a type changes */
	bool is_provisional; /* in each transaction: a function was unreadable */

	bool reads_foreign;
	bool reads_unknown; /* something that is not listed here */
	bool is_parallel_unsafe;

	/* A function that is labelled IMMUTABLE reads a table, setting or role. */
	bool has_mislabelled_function;
	Folded folded_in_bodies;
} Analysis;

extern void analysis_require_cacheable(const Analysis *analysis);
extern Dependency *analysis_dependency(const Analysis *analysis, Oid relid);

#endif
