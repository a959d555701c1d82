/*
 * source.h
 *		What a cache is in front of.
 */
#ifndef CACHETHRU_SOURCE_H
#define CACHETHRU_SOURCE_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

#include "analyze/keytype.h"
#include "util/sourceid.h"

/* A set of key columns is a 32-bit mask. */
#define MAX_KEY_COLUMNS 32

/* With defaults filled in.  Durations are milliseconds, and zero is none. */
typedef struct CacheOptions
{
	char *name; /* ties the cache to the arguments of its triggers */
	int key_count;
	char *search_path; /* of cache_create(), if its functions need it */
	char *consistency;
	int64 ttl;
	int64 negative_ttl;
	double jitter;
	int64 hot_ttl;
	int64 stale_if_error;
	int64 refresh_every;
	bool bloom;
	int admit_after;
	char *vary_by; /* NULL if not given */
	bool trust_immutable;
	bool transparent;

	/* Derived from the above. */
	int format;
	bool is_exact;
	bool uses_workers; /* to reload entries */
	List *vary_by_names;
} CacheOptions;

/* A parameter of the source, and the column of its rows that must equal it. */
typedef struct KeyColumn
{
	AttrNumber attno; /* invalid if the column has been dropped */
	char *name;
	Oid declared_type;
	KeyType type;
	bool is_hashable;
} KeyColumn;

/* A query with parameters, which are the key; its row type; and its owner. */
typedef struct Source
{
	SourceId id;
	char *name; /* for messages */
	Oid owner;
	char *from; /* the query's FROM item, with every name qualified */
	int key_count;
	KeyColumn *keys;
	TupleDesc row_desc;

	const CacheOptions *options;
	uint64 definition_hash; /* changes when the cache is defined differently */

	/* If it reads all of one relation; otherwise relid is invalid. */
	Oid relid;
	Oid schema;
	char relkind;
} Source;

extern bool source_is_cacheable_kind(char relkind);
extern Source source_of_relation(Oid relid, const AttrNumber *key_attnos,
								 const CacheOptions *options,
								 const char *definition);
extern bool source_has_dropped_key(const Source *source);

/* The source's queries. */
extern char *source_sql_one_key(const Source *source, const char *columns,
								const Oid *given_types, Oid *types);
extern char *source_sql_many_keys(const Source *source, bool key_by_key);
extern char *source_sql_all_keys(const Source *source);

extern char *join_names(List *names);

#endif
