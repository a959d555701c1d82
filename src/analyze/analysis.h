/*
 * analysis.h
 *		Everything that a source's results depend on.
 */
#ifndef CACHETHRU_ANALYSIS_H
#define CACHETHRU_ANALYSIS_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "nodes/bitmapset.h"

#include "analyze/source.h"

/*
 * A set of values: one part of the key, or a column of the rows that it
 * reaches.
 */
typedef struct Carrier
{
	KeyType type;
	struct TableRef *from; /* NULL for a part of the key */
	AttrNumber attno;
	int number; /* the key's parts come first */
	int pin_count;
} Carrier;

/* For one key, only rows whose column is among a carrier's values matter. */
typedef struct Pin
{
	AttrNumber attno;
	Node *expression; /* instead of a column */
	Carrier *carrier;
} Pin;

/* One mention of a table or materialized view beneath an exact cache. */
typedef struct TableRef
{
	Oid relid;
	bool is_materialized;
	TupleDesc desc;
	List *leaves;		/* itself, or the partitions that hold its rows */
	List *descendants;	/* its partitions or children, at all levels */
	Bitmapset *columns; /* that are read, as selectedCols has them */
	struct FromItem *item;

	List *anchor;	/* the pins that it is watched by */
	List *terms;	/* the same, as rowkey.c names them */
	bool is_joined; /* some of their carriers are not the key */
	struct Watch *watch;
	List *carriers; /* its columns that anchor other tables */
} TableRef;

/* What one write drops. */
typedef enum Scope
{
	SCOPE_KEY,
	SCOPE_JOIN,
	SCOPE_ALL
} Scope;

/* All the occurrences of one table. */
typedef struct Dependency
{
	Oid relid;
	int number;
	Scope scope;
	List *leaves;
	List *watches; /* none if only DDL can change it */
} Dependency;

/* In these two, an invalid role stands for the caller. */
typedef struct RelationUse
{
	Oid relid;
	Oid role;
	Bitmapset *columns; /* as selectedCols has them */
	bool has_row_security;
	bool is_in_function; /* which the plain query may never call */
} RelationUse;

typedef struct FunctionUse
{
	Oid function;
	Oid role;
} FunctionUse;

/* Why a source cannot be cached, as the error that cache_create() raises. */
typedef struct Refusal
{
	int sqlstate;
	char *message; /* NULL if there is none */
	const char *hint;
} Refusal;

/* What the plan of a SQL function's body may hold as a constant. */
typedef enum Frozen
{
	FROZEN_NOTHING,
	FROZEN_USUAL_SETTINGS, /* a value that follows the time zone or the like */
	FROZEN_ANYTHING		   /* one that follows a table, the role or the clock */
} Frozen;

typedef struct Analysis
{
	Source source;
	HeapTupleHeader row_header; /* these two: see types.h */
	int row_traits;

	Refusal refusal;
	uint64 fingerprint; /* of the definition, row type, rules and functions */

	List *relations; /* OIDs of those that it names, which a reader locks */
	List *related;	 /* and of others whose locks and DDL matter */
	List *tables;
	List *route; /* those that a load visits for its joins, in order */
	int carrier_count;
	List *dependencies;
	List *relation_uses;
	List *function_uses;

	/* What else a result depends on. */
	List *settings; /* names */
	bool runs_code; /* any expression at all, so the usual settings count */
	bool reads_time_settings;
	bool reads_role;
	bool reads_session_role;
	bool reads_search_path;

	bool parses_code; /* so this analysis holds for one role and search_path */
	bool uses_any_name;	 /* any new relation might shadow one that it reads */
	bool is_provisional; /* so it is made again for the next transaction */
	bool checks_domains;
	bool reads_foreign;
	bool reads_unknown;
	bool is_parallel_unsafe;

	/* A function that is labelled IMMUTABLE reads a table, setting or role. */
	bool has_mislabelled_function;
	Frozen frozen_in_bodies;

	/* While analyzing. */
	List *levels;	  /* see keymap.h */
	List *open_views; /* that we are inside */
	List *open_functions;
	int input_count; /* grows with each read of a table, setting, role or clock
					  */
	List *field_types; /* of all that may be in an anonymous record */
	bool prints_records;
	bool compares_records;
} Analysis;

/* Whose privileges apply at a place in a query; invalid for the caller's. */
typedef struct Actor
{
	Oid relation_role; /* a view's owner, inside the view */
	Oid current_role;  /* a function's owner, inside SECURITY DEFINER */
} Actor;

extern void analysis_run(Analysis *analysis, Source source);
extern void analysis_require_cacheable(const Analysis *analysis);
extern Dependency *analysis_dependency(const Analysis *analysis, Oid relid);

/* For the parts of the analysis. */
extern void analysis_refuse(Analysis *analysis, int sqlstate, const char *hint,
							const char *format, ...) pg_attribute_printf(4, 5);
extern void analysis_needs_ttl(Analysis *analysis, const char *what,
							   const char *culprit);
extern void analysis_note_frozen(Analysis *analysis, Frozen frozen);
extern void analysis_fingerprint(Analysis *analysis, uint64 value);
extern void analysis_add_setting(Analysis *analysis, const char *name);

#endif
