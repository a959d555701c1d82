/*
 * sourceid.h
 *		The identity of a source, and so of its cache.
 */
#ifndef CACHETHRU_SOURCEID_H
#define CACHETHRU_SOURCEID_H

#include "miscadmin.h"

/*
 * It is unique on the server.  A relation's is its database and its OID.  Take
 * one apart only to reach that database or relation.
 */
typedef uint64 SourceId;

#define InvalidSourceId ((SourceId) 0)

/* Not a source: where a function says so, this stands for all of them there. */
static inline SourceId
source_id_of_database(Oid database)
{
	return (SourceId) database << 32;
}

/* For a relation of the current database. */
static inline SourceId
source_id_of_relation(Oid relid)
{
	return source_id_of_database(MyDatabaseId) | relid;
}

static inline Oid
source_id_database(SourceId id)
{
	return (Oid) (id >> 32);
}

static inline Oid
source_id_relation(SourceId id)
{
	return (Oid) id;
}

static inline bool
source_id_is_database(SourceId id)
{
	return !OidIsValid(source_id_relation(id));
}

#endif
