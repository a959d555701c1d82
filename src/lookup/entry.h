/*
 * entry.h
 *		Answers as the values of entries, and whether an entry is still valid.
 */
#ifndef CACHETHRU_ENTRY_H
#define CACHETHRU_ENTRY_H

#include "lookup/request.h"

typedef enum EntryState
{
	ENTRY_UNSETTLED, /* the snapshot may not use the cache for this key */
	ENTRY_ABSENT,
	ENTRY_OUTDATED, /* something that it depends on has changed */
	ENTRY_EXPIRED,	/* valid but for its age */
	ENTRY_VALID
} EntryState;

extern bool entry_read_words(const Request *request, const Lookup *lookup,
							 uint64 *digest);
extern EntryState entry_check(const Request *request, Lookup *lookup,
							  const EntryRef *entry);
extern bool entry_read(const Request *request, Lookup *lookup,
					   const EntryRef *entry);
extern bool entry_write(const Request *request, Lookup *lookup,
						TimestampTz load_started);

/* For an entry that has expired. */
extern bool entry_is_within_hot_ttl(const CacheOptions *options,
									const EntryHeader *header);
extern bool entry_is_within_stale_if_error(const CacheOptions *options,
										   const EntryHeader *header);
extern bool entry_is_dead(const CacheOptions *options,
						  const EntryHeader *header);

#endif
