/*
 * store.h
 *		Entries in shared memory: byte strings by key, within a fixed budget.
 */
#ifndef CACHETHRU_STORE_H
#define CACHETHRU_STORE_H

#include "nodes/pg_list.h"
#include "utils/timestamp.h"

#include "shmem/registry.h"
#include "shmem/slots.h"

#define MAX_KEY_SIZE 4096

typedef struct StoreKey
{
	uint64 hash;
	const char *bytes;
	uint16 size;
	CacheId cache;
} StoreKey;

/* A value has these sections.  With all of them empty it is negative. */
typedef enum Section
{
	SECTION_ROWS,
	SECTION_JSON
} Section;

#define SECTION_COUNT 2

/* An entry is this header, then the key, then the sections. */
typedef struct EntryHeader
{
	uint64 digest;		   /* of all that the value depends on */
	uint64 loaded_at : 48; /* see store_time() */
	uint64 cache_number : 16;
	uint32 lifetime; /* ms; zero for no end */
	uint32 sizes[SECTION_COUNT];
	uint16 key_size;
} EntryHeader;

/* An entry that was found.  Nothing pins it, so reading it can fail. */
typedef struct EntryRef
{
	EntryHeader header;
	const struct Partition *partition;
	Slot *slot;
	Chunk chunk;
	pg_atomic_uint32 *version;
	uint32 version_seen;
} EntryRef;

typedef enum StoreResult
{
	STORE_DONE,
	STORE_NOT_ADMITTED,
	STORE_TOO_LARGE,
	STORE_CACHE_GONE
} StoreResult;

typedef struct StoreUsage
{
	int64 entry_space;
	int64 used_bytes;
	int64 entries;
	int64 negative_entries;
	int64 max_entries;
	int64 index_bytes;
	int64 history_bytes;
} StoreUsage;

extern void store_attach(bool create);
extern void store_prefetch_slot(uint64 hash);
extern void store_prefetch_entry(uint64 hash);
extern bool store_find(const StoreKey *key, EntryRef *entry);
extern void *store_copy_section(const EntryRef *entry, Section section);
extern void store_touch(const EntryRef *entry);

extern Size store_max_value_size(void);
extern StoreResult store_put(const StoreKey *key, EntryHeader header,
							 const void *const sections[SECTION_COUNT],
							 int admit_after);
extern List *store_list_keys(CacheId cache);
extern void store_empty_cache(CacheId cache);
extern void store_release_caches(Oid database, Oid relid);
extern StoreUsage store_usage(void);

static inline bool
entry_is_negative(const EntryHeader *header)
{
	return header->sizes[SECTION_ROWS] == 0 && header->sizes[SECTION_JSON] == 0;
}

/* The clock of entries: milliseconds since PostgreSQL's epoch. */
static inline uint64
store_time(TimestampTz time)
{
	return time / 1000;
}

static inline bool
store_has_expired(uint64 loaded_at, uint32 lifetime)
{
	return lifetime != 0 &&
		   store_time(GetCurrentTimestamp()) - loaded_at >= lifetime;
}

static inline bool
entry_has_expired(const EntryHeader *header)
{
	return store_has_expired(header->loaded_at, header->lifetime);
}

#endif
