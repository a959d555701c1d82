/*
 * store.c
 *		Entries in shared memory: byte strings by key, within a fixed budget.
 *
 * Keys are hashed to partitions, each with its own lock, index, arena and
 * policy.  Only changes take the lock, and never across a query.
 *
 * An entry is never changed in place.  To remove one, a writer unlinks it,
 * advances the version that its hash falls on, and only then frees it.  So a
 * reader that sees the same version before its probe and after its copy has
 * copied a live entry.  Until then it must not interpret what it copied
 * (invariant 11), nor assert anything about it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "settings.h"
#include "shmem/lruk.h"
#include "shmem/segment.h"
#include "shmem/store.h"

#ifndef PG_HAVE_8BYTE_SINGLE_COPY_ATOMICITY
#error "cachethru needs a platform that reads and writes 64 bits atomically"
#endif

/* The default max_entries suits rows of about 100 bytes. */
#define DEFAULT_BYTES_PER_ENTRY 192

/* An entry of any size takes this much, with its index slot and history. */
#define MIN_BYTES_PER_ENTRY 80

#define HISTORY_MEMORY_DIVISOR 20
#define NEGATIVE_MEMORY_DIVISOR 10

/* Past a quarter of the entries or the memory, nothing more is pinned. */
#define PINNED_DIVISOR 4

/* Free space that may lie in holes before entries are split to fill them. */
#define SLACK_DIVISOR 32

/* Partitions are no smaller than this, so that each is a fair sample. */
#define MIN_PARTITION_MEMORY ((Size) 32 * 1024 * 1024)
#define MIN_PARTITION_ENTRIES 16384
#define PREFERRED_PARTITIONS 16
#define MAX_PARTITIONS 256

/* Enough that an unrelated removal rarely makes a reader start again. */
#define VERSIONS 256

StaticAssertDecl(sizeof(EntryHeader) <= ARENA_CONTIGUOUS_PREFIX,
				 "an entry's header must be in its first piece");

typedef struct LevelUsage
{
	uint32 entries;
	Size bytes;
} LevelUsage;

/*
 * The lock guards these fields, and the partition's index, arena and policy.
 * It is also held exclusively to advance a version.  No other lock is taken
 * while it is held.
 */
typedef struct PartitionState
{
	LWLock lock;
	uint32 entries;
	uint32 changes; /* advanced whenever slots may move */
	LevelUsage negatives;
	LevelUsage pinned;
} PartitionState;

/* A backend's pointers to one partition, which never change. */
typedef struct Partition
{
	pg_atomic_uint32 *versions;
	SlotTable table;
	Arena arena;
	Policy policy;
	PartitionState *state;
	uint32 max_entries;
} Partition;

static Partition partitions[MAX_PARTITIONS];
static uint32 partition_count; /* a power of two */
static uint32 max_entries;
static pg_atomic_uint32 *total_entries; /* of all partitions; no lock */

#define AssertPartitionLocked(partition) \
	Assert(LWLockHeldByMeInMode(&(partition)->state->lock, LW_EXCLUSIVE))

static uint32
choose_partition_count(void)
{
	Size wanted = Min(segment_size() / MIN_PARTITION_MEMORY,
					  max_entries / MIN_PARTITION_ENTRIES);
	Size for_memory = (segment_size() - 1) / ARENA_MAX_SIZE + 1;

	wanted = Max(Min(wanted, PREFERRED_PARTITIONS), 1);
	return Max(pg_prevpower2_32(wanted), pg_nextpower2_32(for_memory));
}

static void
attach_partition(Partition *partition, Size size, bool create)
{
	Size end = segment_remaining() - size;
	uint32 share = max_entries / partition_count;
	Size arena_bytes;

	/* Only the total is capped exactly; allow for uneven hashing. */
	partition->max_entries =
		partition_count == 1 ? share : share + share / 64 + 256;

	partition->state = segment_take(sizeof(PartitionState));
	partition->versions = segment_take(sizeof(pg_atomic_uint32) * VERSIONS);
	slots_attach(&partition->table, partition->max_entries, create);
	lruk_attach(&partition->policy, &partition->table, partition->max_entries,
				size / HISTORY_MEMORY_DIVISOR, create);
	arena_bytes = segment_remaining() - end;
	arena_attach(&partition->arena, segment_take(arena_bytes), arena_bytes,
				 create);
	if (!create)
		return;

	memset(partition->state, 0, sizeof(PartitionState));
	segment_init_lock(&partition->state->lock);
	for (int i = 0; i < VERSIONS; i++)
		pg_atomic_init_u32(&partition->versions[i], 0);
}

/* Takes all that remains of the segment. */
void
store_attach(bool create)
{
	Size size;

	if (cachethru_max_entries > 0)
		max_entries = Min((Size) cachethru_max_entries,
						  segment_size() / MIN_BYTES_PER_ENTRY);
	else
		max_entries = segment_size() / DEFAULT_BYTES_PER_ENTRY;
	partition_count = choose_partition_count();
	Assert(partition_count <= MAX_PARTITIONS);

	total_entries = segment_take(sizeof(pg_atomic_uint32));
	if (create)
		pg_atomic_init_u32(total_entries, 0);

	size = TYPEALIGN_DOWN(PG_CACHE_LINE_SIZE,
						  segment_remaining() / partition_count);
	for (uint32 i = 0; i < partition_count; i++)
		attach_partition(&partitions[i], size, create);
}

static inline const Partition *
partition_of(uint64 hash)
{
	return &partitions[hash & (partition_count - 1)];
}

static inline uint32
slot_hash(uint64 hash)
{
	return (uint32) (hash >> 32);
}

static inline pg_atomic_uint32 *
version_of(const Partition *partition, uint32 hash)
{
	return &partition->versions[hash % VERSIONS];
}

/*
 * Every allocation's first piece has room for the header, so this is within the
 * arena even if the chunk has been freed.
 */
static inline const EntryHeader *
header_at(const Partition *partition, Chunk chunk)
{
	return (const EntryHeader *) &partition->arena.base[chunk + 1];
}

/* Three cache lines hold a typical entry; the hardware prefetches the rest. */
static inline void
prefetch_entry(const Partition *partition, Chunk chunk)
{
	const char *entry = (const char *) &partition->arena.base[chunk];

	__builtin_prefetch(entry);
	__builtin_prefetch(entry + 64);
	__builtin_prefetch(entry + 128);
}

/*
 * A batch of lookups calls this for all its keys, and then
 * store_prefetch_entry(), so that their memory accesses overlap.
 */
void
store_prefetch_slot(uint64 hash)
{
	const SlotTable *table = &partition_of(hash)->table;

	__builtin_prefetch(
		&table->slots[slots_probe(table, slot_hash(hash)).position]);
}

void
store_prefetch_entry(uint64 hash)
{
	const Partition *partition = partition_of(hash);
	SlotProbe probe = slots_probe(&partition->table, slot_hash(hash));
	Link link;

	if (slots_next(&partition->table, &probe, &link))
		prefetch_entry(partition, link.chunk);
}

/* For a key that is not all in its entry's first piece. */
static pg_noinline bool
split_key_matches(const Partition *partition, Chunk chunk, const StoreKey *key)
{
	char bytes[MAX_KEY_SIZE];

	return arena_read(&partition->arena, chunk, sizeof(EntryHeader), bytes,
					  key->size) &&
		   memcmp(bytes, key->bytes, key->size) == 0;
}

static inline bool
key_matches(const Partition *partition, Chunk chunk, const StoreKey *key)
{
	const EntryHeader *header = header_at(partition, chunk);
	const char *bytes;

	if (header->cache_number != key->cache.number ||
		header->key_size != key->size)
		return false;
	bytes =
		arena_peek(&partition->arena, chunk, sizeof(EntryHeader), key->size);
	if (unlikely(!bytes))
		return split_key_matches(partition, chunk, key);

	/* A constant length turns the commonest case into one comparison. */
	if (key->size == sizeof(int64))
		return memcmp(bytes, key->bytes, sizeof(int64)) == 0;
	return memcmp(bytes, key->bytes, key->size) == 0;
}

/*
 * Without the lock, the result is valid only if the version is then unchanged.
 */
static pg_attribute_always_inline Slot *
find_key(const Partition *partition, const StoreKey *key, Link *link)
{
	SlotProbe probe = slots_probe(&partition->table, slot_hash(key->hash));
	Slot *slot;

	Assert(key->size <= MAX_KEY_SIZE);

	while ((slot = slots_next(&partition->table, &probe, link)) != NULL)
	{
		prefetch_entry(partition, link->chunk);
		pg_read_barrier();
		if (key_matches(partition, link->chunk, key))
			break;
	}
	return slot;
}

/* Was all that has been read from the entry valid?  (invariant 11) */
static inline bool
version_is_unchanged(const EntryRef *entry)
{
	pg_read_barrier();
	return pg_atomic_read_u32(entry->version) == entry->version_seen;
}

/* Takes no lock.  Beside a concurrent change, it may miss an entry. */
bool
store_find(const StoreKey *key, EntryRef *entry)
{
	const Partition *partition = partition_of(key->hash);
	Link link;

	entry->partition = partition;
	entry->version = version_of(partition, slot_hash(key->hash));
	entry->version_seen = pg_atomic_read_u32(entry->version);
	pg_read_barrier();

	entry->slot = find_key(partition, key, &link);
	if (!entry->slot)
		return false;
	entry->link = link;
	entry->header = *header_at(partition, link.chunk);
	return version_is_unchanged(entry);
}

/*
 * Returns a palloc'd copy that follows "margin" spare bytes, or NULL if the
 * entry may have been removed.
 */
void *
store_copy_section(const EntryRef *entry, Section section, Size margin)
{
	const Arena *arena = &entry->partition->arena;
	Size size = entry_section_size(&entry->header, section);
	Size offset = entry_section_offset(&entry->header, section);
	char *copy = palloc(margin + size);
	const void *bytes = arena_peek(arena, entry->link.chunk, offset, size);

	Assert(section < SECTION_COUNT);

	if (likely(bytes))
		memcpy(copy + margin, bytes, size);
	else if (!arena_read(arena, entry->link.chunk, offset, copy + margin, size))
		return NULL;
	return version_is_unchanged(entry) ? copy : NULL;
}

/*
 * How many changes the key's partition has had.  Waits for one that is under
 * way, so that a reader can tell if one may have made store_find() miss.
 */
uint32
store_count_changes(const StoreKey *key)
{
	PartitionState *state = partition_of(key->hash)->state;
	uint32 changes;

	LWLockAcquire(&state->lock, LW_SHARED);
	changes = state->changes;
	LWLockRelease(&state->lock);
	return changes;
}

void
store_touch(const EntryRef *entry)
{
	lruk_touch(&entry->partition->policy, entry->slot, entry->link);
}

/* Count an entry in (+1) or out (-1). */
static void
account(const Partition *partition, Link link, int sign)
{
	uint16 number = header_at(partition, link.chunk)->cache_number;
	int64 bytes = sign * (int64) arena_footprint(&partition->arena, link.chunk);

	AssertPartitionLocked(partition);
	Assert(sign > 0 ? partition->state->entries < partition->max_entries :
					  partition->state->entries > 0);

	partition->state->entries += sign;
	partition->state->changes++;
	if (link.level > LEVEL_SECOND)
	{
		LevelUsage *usage = link.level == LEVEL_NEGATIVE ?
								&partition->state->negatives :
								&partition->state->pinned;

		Assert(sign > 0 ||
			   (usage->entries > 0 && usage->bytes >= (Size) -bytes));
		usage->entries += sign;
		usage->bytes += bytes;
	}
	registry_add(number, COUNTER_ENTRIES, sign);
	registry_add(number, COUNTER_BYTES, bytes);
}

static void
remove_entry(const Partition *partition, Slot *slot)
{
	Link link = slot_link(slot);

	AssertPartitionLocked(partition);
	Assert(link.chunk != 0);

	account(partition, link, -1);
	pg_atomic_fetch_sub_u32(total_entries, 1);
	slots_remove(&partition->table, slot);

	/* A full barrier between unlinking and freeing (invariant 11). */
	pg_atomic_fetch_add_u32(version_of(partition, link.hash), 1);
	arena_free(&partition->arena, link.chunk);
}

static void
evict(const Partition *partition, Slot *slot)
{
	AssertPartitionLocked(partition);
	Assert(slot_link(slot).level != LEVEL_PINNED);

	registry_add(header_at(partition, slot_link(slot).chunk)->cache_number,
				 COUNTER_EVICTIONS, 1);
	lruk_remember(&partition->policy, slot);
	remove_entry(partition, slot);
}

/* Returns false if there is nothing to evict. */
static bool
evict_one(const Partition *partition)
{
	Slot *negative = lruk_oldest_negative(&partition->policy);
	Slot *victim = NULL;

	AssertPartitionLocked(partition);

	if (!negative ||
		!entry_has_expired(header_at(partition, slot_link(negative).chunk)))
		victim = lruk_choose_victim(&partition->policy);
	if (!victim)
		victim = negative;
	if (victim)
		evict(partition, victim);
	return victim != NULL;
}

/* Once negative entries have their share, a new one evicts the oldest. */
static void
limit_negatives(const Partition *partition, Size size)
{
	Size share = arena_size(&partition->arena) / NEGATIVE_MEMORY_DIVISOR;
	Slot *oldest;

	AssertPartitionLocked(partition);

	while ((oldest = lruk_oldest_negative(&partition->policy)) != NULL &&
		   (lruk_negatives_full(&partition->policy) ||
			partition->state->negatives.bytes + size > share))
		evict(partition, oldest);
}

/* Count one more entry towards max_entries, unless that has been reached. */
static bool
reserve_entry(const Partition *partition)
{
	uint32 total = pg_atomic_read_u32(total_entries);

	AssertPartitionLocked(partition);

	while (total < max_entries &&
		   partition->state->entries < partition->max_entries)
	{
		if (pg_atomic_compare_exchange_u32(total_entries, &total, total + 1))
			return true;
	}
	return false;
}

/*
 * Reserve an entry and allocate its memory, evicting if that is needed and
 * allowed.  Returns zero if there is no room.
 */
static Chunk
make_room(const Partition *partition, Size size, bool may_evict)
{
	const Arena *arena = &partition->arena;
	Size slack = arena_size(arena) / SLACK_DIVISOR;
	Chunk chunk;

	AssertPartitionLocked(partition);

	while (!reserve_entry(partition))
	{
		if (!may_evict || !evict_one(partition))
			return 0;
	}
	do
		chunk =
			arena_allocate(arena, size, arena_usable(arena) >= size + slack);
	while (!chunk && may_evict && evict_one(partition));

	if (!chunk)
		pg_atomic_fetch_sub_u32(total_entries, 1);
	return chunk;
}

/* Tell the policy how many entries would fit, at their present mean size. */
static void
estimate_capacity(const Partition *partition)
{
	Size used = arena_used(&partition->arena);

	AssertPartitionLocked(partition);

	if (used > 0)
		lruk_set_capacity(&partition->policy,
						  Min(partition->state->entries *
								  arena_size(&partition->arena) / used,
							  partition->max_entries));
}

static Level
choose_level(const Partition *partition, const EntryHeader *header,
			 bool is_pinned)
{
	const LevelUsage *pinned = &partition->state->pinned;

	AssertPartitionLocked(partition);

	if (is_pinned &&
		pinned->entries < partition->max_entries / PINNED_DIVISOR &&
		pinned->bytes < arena_size(&partition->arena) / PINNED_DIVISOR)
		return LEVEL_PINNED;
	return entry_is_negative(header) ? LEVEL_NEGATIVE : LEVEL_FIRST;
}

static void
write_entry(const Partition *partition, Chunk chunk, const StoreKey *key,
			const EntryHeader *header, const void *const sections[])
{
	const Arena *arena = &partition->arena;

	AssertPartitionLocked(partition);
	Assert(header->key_size == key->size);

	arena_write(arena, chunk, 0, header, sizeof(EntryHeader));
	arena_write(arena, chunk, sizeof(EntryHeader), key->bytes, key->size);
	for (Section section = 0; section < SECTION_COUNT; section++)
		arena_write(arena, chunk, entry_section_offset(header, section),
					sections[section], entry_section_size(header, section));
}

static inline bool
is_same_load(const EntryHeader *a, const EntryHeader *b)
{
	return a->digest == b->digest && a->loaded_at == b->loaded_at;
}

/* A slow load must not overwrite the result of one that started later. */
static bool
may_replace(const EntryHeader *old, const EntryHeader *new, PutRules rules)
{
	if (rules.only_replaces)
		return is_same_load(old, new);
	return old->digest != new->digest || old->loaded_at <= new->loaded_at;
}

static StoreResult
put_locked(const Partition *partition, const StoreKey *key,
		   const EntryHeader *header, const void *const sections[],
		   PutRules rules)
{
	const Policy *policy = &partition->policy;
	Size size = entry_section_offset(header, SECTION_COUNT);
	Link link = {.hash = slot_hash(key->hash),
				 .reads = rules.is_hot ? MAX_K : 0};
	bool was_ranked = false;
	uint64 history = 0;
	Slot *replaced;
	Link old;

	AssertPartitionLocked(partition);

	/*
	 * The only step that can fail comes before any change to the entries.  It
	 * may move all the slots, even if the put is then declined.
	 */
	partition->state->changes++;
	slots_fit(&partition->table, partition->state->entries + 1);

	replaced = find_key(partition, key, &old);
	if (replaced && may_replace(header_at(partition, old.chunk), header, rules))
	{
		was_ranked = old.level <= LEVEL_SECOND;
		history = pg_atomic_read_u64(&replaced->history);
		if (rules.only_replaces)
		{
			link.reads = old.reads;
			rules.is_pinned = old.level == LEVEL_PINNED;
		}
		remove_entry(partition, replaced);
	}
	else if (replaced || rules.only_replaces ||
			 (rules.admit_after > 1 &&
			  !lruk_admits(policy, link.hash, rules.admit_after)))
		return STORE_DECLINED;

	/* An entry that replaces another keeps its history, and skips the FIFO. */
	link.level = choose_level(partition, header, rules.is_pinned);
	if (link.level == LEVEL_FIRST && was_ranked)
	{
		link.level = LEVEL_SECOND;
		history = lruk_with_reference(policy, history);
	}
	else if (link.level == LEVEL_FIRST)
		history = lruk_note_miss(policy, link.hash);
	else if (link.level == LEVEL_NEGATIVE)
		limit_negatives(partition, size);

	link.chunk = make_room(partition, size, !rules.must_not_evict);
	if (!link.chunk)
		return STORE_FULL;
	write_entry(partition, link.chunk, key, header, sections);
	if (link.level == LEVEL_FIRST || link.level == LEVEL_NEGATIVE)
		lruk_enqueue(policy, link.hash, link.level);
	slots_insert(&partition->table, link, history);
	account(partition, link, +1);
	estimate_capacity(partition);
	return STORE_DONE;
}

/* One entry may take half of a partition, whatever max_entry_size says. */
Size
store_max_value_size(void)
{
	return Min((Size) cachethru_max_entry_size,
			   arena_size(&partitions[0].arena) / 2);
}

/*
 * Add or replace an entry.  Its key's size and cache are filled in here.  The
 * caller keeps rows and JSON within store_max_value_size().
 */
StoreResult
store_put(const StoreKey *key, EntryHeader header,
		  const void *const sections[SECTION_COUNT], PutRules rules)
{
	const Partition *partition = partition_of(key->hash);
	StoreResult result = STORE_DECLINED;

	header.key_size = key->size;
	header.cache_number = key->cache.number;

	Assert(header.extra_size == 0 || sections[SECTION_EXTRA] != NULL);
	LWLockAcquire(&partition->state->lock, LW_EXCLUSIVE);
	if (registry_is_current(key->cache))
		result = put_locked(partition, key, &header, sections, rules);
	LWLockRelease(&partition->state->lock);
	return result;
}

/* Remove a key's entry, unless it has been loaded again since then. */
void
store_remove(const StoreKey *key, uint64 loaded_at)
{
	const Partition *partition = partition_of(key->hash);
	Slot *slot;
	Link link;

	LWLockAcquire(&partition->state->lock, LW_EXCLUSIVE);
	slot = find_key(partition, key, &link);
	if (slot && header_at(partition, link.chunk)->loaded_at <= loaded_at)
		remove_entry(partition, slot);
	LWLockRelease(&partition->state->lock);
}

/*
 * Returns NULL unless the slot has an entry of this cache.  The copy's hash has
 * only the bits that the store uses.
 */
static StoreKey *
copy_key(const Partition *partition, Link link, CacheSlot cache)
{
	const EntryHeader *header = header_at(partition, link.chunk);
	StoreKey *key;

	Assert(LWLockHeldByMe(&partition->state->lock));

	if (!link.chunk || header->cache_number != cache.number ||
		!registry_is_current(cache))
		return NULL;
	key = palloc(sizeof(StoreKey) + header->key_size);
	*key = (StoreKey){(uint64) link.hash << 32 | (partition - partitions),
					  (char *) (key + 1), header->key_size, cache};
	arena_read(&partition->arena, link.chunk, sizeof(EntryHeader), key + 1,
			   key->size);
	return key;
}

/* Returns NULL if the cache has no entry with this hash. */
StoreKey *
store_key_by_hash(CacheSlot cache, uint64 hash)
{
	const Partition *partition = partition_of(hash);
	StoreKey *key = NULL;
	SlotProbe probe;
	Link link;

	LWLockAcquire(&partition->state->lock, LW_SHARED);
	probe = slots_probe(&partition->table, slot_hash(hash));
	while (!key && slots_next(&partition->table, &probe, &link))
		key = copy_key(partition, link, cache);
	LWLockRelease(&partition->state->lock);
	return key;
}

/* Copies of the keys of a cache's entries. */
List *
store_list_keys(CacheSlot cache)
{
	List *keys = NIL;

	for (uint32 i = 0; i < partition_count; i++)
	{
		const Partition *partition = &partitions[i];

		CHECK_FOR_INTERRUPTS();
		LWLockAcquire(&partition->state->lock, LW_SHARED);
		for (uint32 j = 0; j < pg_atomic_read_u32(partition->table.size); j++)
		{
			StoreKey *key = copy_key(
				partition, slot_link(&partition->table.slots[j]), cache);

			if (key)
				keys = lappend(keys, key);
		}
		LWLockRelease(&partition->state->lock);
	}
	return keys;
}

static int64
count_entries(const CacheSet *caches)
{
	int64 count = 0;

	for (int number = 0; number < caches->limit; number++)
	{
		if (cacheset_has(caches, number))
			count += registry_read(number, COUNTER_ENTRIES);
	}
	return count;
}

/* Remove the caches' entries.  Cannot fail, so it is safe after a commit. */
void
store_empty_caches(const CacheSet *caches)
{
	for (uint32 i = 0; caches->limit > 0 && i < partition_count; i++)
	{
		const Partition *partition = &partitions[i];
		uint32 position = 0;
		int64 at_most;

		LWLockAcquire(&partition->state->lock, LW_EXCLUSIVE);
		at_most = count_entries(caches);
		while (at_most > 0 &&
			   position < pg_atomic_read_u32(partition->table.size))
		{
			Slot *slot = &partition->table.slots[position];
			Chunk chunk = slot_link(slot).chunk;

			/* A removal moves another entry into this slot. */
			if (chunk &&
				cacheset_has(caches, header_at(partition, chunk)->cache_number))
			{
				remove_entry(partition, slot);
				at_most--;
			}
			else
				position++;
		}
		LWLockRelease(&partition->state->lock);
	}
}

StoreUsage
store_usage(void)
{
	StoreUsage usage = {.max_entries = max_entries};

	for (uint32 i = 0; i < partition_count; i++)
	{
		const Partition *partition = &partitions[i];

		LWLockAcquire(&partition->state->lock, LW_SHARED);
		usage.used_bytes += (int64) arena_used(&partition->arena);
		usage.entries += partition->state->entries;
		usage.negative_entries += partition->state->negatives.entries;
		LWLockRelease(&partition->state->lock);

		usage.entry_space += (int64) arena_size(&partition->arena);
		usage.index_bytes += (int64) slots_memory(&partition->table);
		usage.history_bytes += (int64) lruk_memory(&partition->policy);
	}
	return usage;
}
