/*
 * store.h
 *		Entries in shared memory: byte strings by key, within a fixed budget.
 */
#ifndef CACHETHRU_STORE_H
#define CACHETHRU_STORE_H

#include "nodes/pg_list.h"
#include "utils/timestamp.h"

#include "shmem/cacheset.h"
#include "shmem/slots.h"

/* 4 kB of key values, and room for their lengths and a variant. */
#define MAX_KEY_SIZE (4096 + 128)

typedef struct StoreKey
{
	uint64 hash;
	const char *bytes;
	uint16 size;
	CacheSlot cache;
} StoreKey;

/* A value has these sections.  With the first two empty it is negative. */
typedef enum Section
{
	SECTION_ROWS,
	SECTION_JSON,
	SECTION_EXTRA
} Section;

#define SECTION_COUNT 3

/* What the extra section holds.  The store only passes this on. */
typedef enum ExtraKind
{
	EXTRA_NOTHING,
	EXTRA_JOIN_WORDS, /* see entry.c */
	EXTRA_RELOAD_INFO /* see reloadinfo.h */
} ExtraKind;

#define KEY_SIZE_BITS 13
StaticAssertDecl(MAX_KEY_SIZE < 1 << KEY_SIZE_BITS, "a key's size must fit");

/* An entry is this header, then the key, then the sections. */
typedef struct EntryHeader
{
	uint64 digest;		   /* of all that the value depends on */
	uint64 loaded_at : 48; /* see store_time() */
	uint64 cache_number : 16;
	uint32 lifetime; /* ms; zero for no end */
	uint32 rows_size;
	uint32 json_size;
	uint16 extra_size;
	uint16 key_size : KEY_SIZE_BITS;
	uint16 extra_kind : 2; /* an ExtraKind; these two are for the caller */
	uint16 has_one_row : 1;
} EntryHeader;

/*
 * An entry that store_find() found, with a checked copy of its header.  Nothing
 * keeps the entry from being removed, so copying its sections can fail.
 */
typedef struct EntryRef
{
	EntryHeader header;
	const struct Partition *partition;
	Slot *slot;
	Link link;
	pg_atomic_uint32 *version;
	uint32 version_seen;
} EntryRef;

/* Options for store_put(). */
typedef struct PutRules
{
	uint8 admit_after; /* store a new key only from this request on */
	bool must_not_evict;
	bool is_pinned;		/* never evict it, if the pinned share allows */
	bool is_hot;		/* as if it had been read K times already */
	bool only_replaces; /* only update the same load's entry */
} PutRules;

typedef enum StoreResult
{
	STORE_DONE,
	STORE_DECLINED, /* by the rules, a newer entry, or a dropped cache */
	STORE_FULL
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
extern void *store_copy_section(const EntryRef *entry, Section section,
								Size margin);
extern uint32 store_count_changes(const StoreKey *key);
extern void store_touch(const EntryRef *entry);

extern Size store_max_value_size(void);
extern StoreResult store_put(const StoreKey *key, EntryHeader header,
							 const void *const sections[SECTION_COUNT],
							 PutRules rules);
extern void store_remove(const StoreKey *key, uint64 loaded_at);
extern StoreKey *store_key_by_hash(CacheSlot cache, uint64 hash);
extern List *store_list_keys(CacheSlot cache);
extern void store_empty_caches(const CacheSet *caches);
extern StoreUsage store_usage(void);

static inline bool
entry_is_negative(const EntryHeader *header)
{
	return header->rows_size == 0 && header->json_size == 0;
}

static inline Size
entry_section_size(const EntryHeader *header, Section section)
{
	if (section == SECTION_ROWS)
		return header->rows_size;
	return section == SECTION_JSON ? header->json_size : header->extra_size;
}

/* With SECTION_COUNT, this is the size of the whole entry. */
static inline Size
entry_section_offset(const EntryHeader *header, int section)
{
	Size offset = sizeof(EntryHeader) + header->key_size;

	for (int before = 0; before < section; before++)
		offset += entry_section_size(header, before);
	return offset;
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
