/*
 * load.h
 *		What a way of loading a source is given.
 */
#ifndef CACHETHRU_LOAD_H
#define CACHETHRU_LOAD_H

#include "utils/snapshot.h"

#include "define/definition.h"
#include "load/answer.h"

typedef enum KeyKind
{
	KEY_ORDINARY,
	KEY_MATCHES_NOTHING, /* NULL, or not a value of the key's type */
	KEY_OF_OTHER_TYPE	 /* only the source can compare it */
} KeyKind;

/* One key to load, and where its rows go. */
typedef struct LoadKey
{
	KeyKind kind;
	const Datum *values;
	const Oid *types; /* for KEY_OF_OTHER_TYPE */
	Answer *answer;
} LoadKey;

/*
 * What the loads of one definition keep, in its memory.  Set the definition,
 * and zero the rest.
 */
typedef struct Loader
{
	const Definition *definition;
	struct ScanPath *probe;
	struct Plans *plans;
	List *join_steps;
	double expected_bytes;
} Loader;

/* One reading of a source, as the caller. */
typedef struct Load
{
	Loader *loader;
	Snapshot snapshot;
	bool is_permitted; /* the caller has all the privileges, and no policy
						  applies */
	bool is_shared;	   /* others may be given the result */
	uint64 variant;	   /* see variant.c */
} Load;

/* Takes LoadKeys.  Returns false, having done nothing, if it cannot. */
typedef bool (*LoadMethod)(const Load *load, List *keys);

#endif
