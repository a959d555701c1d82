/*
 * stamps.c
 *		Words that record which transactions last wrote something.
 *
 * A writer stamps its words just before it commits.  A word's members are the
 * oldest and the newest of the writers that may still be running, and, when it
 * is "wide", every transaction id between them.  docs/internals.md explains why
 * an entry whose words are unchanged and settled is exact.
 *
 * Words are found by hashing, so writers need no registry of what is cached.
 * Things that share a word only invalidate each other.  That matters little
 * for a key, but a word that covers a whole cache or relation (a "coarse" word)
 * must not be stamped by unrelated writes.  So those have arrays of their own.
 * Relations' words lie in the order of their OIDs, and any other is claimed by
 * the first hash that needs it.
 *
 * No lock guards anything here: every shared field is an atomic.
 */
#include "postgres.h"

#include "access/transam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"

#include "shmem/hash.h"
#include "shmem/segment.h"
#include "shmem/stamps.h"
#include "util/compat.h"
#include "util/unpromised.h"

/* About one key word for each entry that the memory holds. */
#define MEMORY_PER_KEY_WORD 256
#define MEMORY_PER_RELATION_WORD 4096
#define MIN_RELATION_WORDS 4096
#define RELATION_WORDS_PER_CLAIMED 4

/* A hash that finds this many words taken shares the first. */
#define MAX_CLAIM_PROBES 64

#define MAX_XID (PG_UINT64_MAX >> STAMP_NEWEST_SHIFT)
#define WIDE UINT64CONST(1)

/*
 * A word's span is the distance from its newest member to its oldest.  This
 * one, the largest, makes every older transaction a member.
 */
#define MAX_SPAN ((UINT64CONST(1) << (STAMP_NEWEST_SHIFT - 1)) - 1)

/* How far ahead of the word being stamped to prefetch. */
#define PREFETCH_DISTANCE 8

/* A word, decoded. */
typedef struct Members
{
	uint64 oldest;
	uint64 newest;
	bool wide;
} Members;

typedef struct StampState
{
	pg_atomic_uint64 floor; /* older transactions may have lost their stamps */
	pg_atomic_uint64 newest_prepared_ddl; /* xid of the last to prepare DDL */
	pg_atomic_uint32 prepared_ddl_committing; /* COMMIT PREPAREDs under way */
} StampState;

/* Advances whenever DDL starts or finishes committing, anywhere. */
pg_atomic_uint64 *stamps_ddl_activity;

/* The key words, and then the coarse ones: claimed, and of relations. */
StampWord *stamps_all_words;

static StampState *state;

static uint32 key_word_count;
static uint32 claimed_word_count;
static uint32 relation_word_count;
static StampWord *coarse_words;
static pg_atomic_uint64 *claimants;		 /* one for each claimed word */
static pg_atomic_uint32 *ddl_committing; /* one for each coarse word */
static Size memory;

static void *
take_zeroed(Size size, bool create)
{
	void *taken = segment_take(size);

	memory += size;
	return create ? memset(taken, 0, size) : taken;
}

void
stamps_attach(bool create)
{
	Size coarse_count;

	key_word_count = segment_size() / MEMORY_PER_KEY_WORD;
	relation_word_count =
		Max(segment_size() / MEMORY_PER_RELATION_WORD, MIN_RELATION_WORDS);
	claimed_word_count = relation_word_count / RELATION_WORDS_PER_CLAIMED;
	coarse_count = (Size) claimed_word_count + relation_word_count;

	memory = 0;
	state = take_zeroed(sizeof(StampState), create);
	stamps_ddl_activity = take_zeroed(sizeof(pg_atomic_uint64), create);
	stamps_all_words = take_zeroed(
		sizeof(StampWord) * (key_word_count + coarse_count), create);
	coarse_words = &stamps_all_words[key_word_count];
	claimants =
		take_zeroed(sizeof(pg_atomic_uint64) * claimed_word_count, create);
	ddl_committing =
		take_zeroed(sizeof(pg_atomic_uint32) * coarse_count, create);
}

Size
stamps_memory(void)
{
	return memory;
}

/*
 * The key word that lies "neighbour" places after the hash's own.  Nearby keys
 * use this to share cache lines.
 */
StampWord *
stamp_key_word(uint64 hash, uint32 neighbour)
{
	uint32 index = hash_to_range(hash >> 32, key_word_count) + neighbour;

	Assert(neighbour < key_word_count);

	return &stamps_all_words[index < key_word_count ? index :
													  index - key_word_count];
}

/* Claims last until a restart, so a hash gets the same word every time. */
StampWord *
stamp_claimed_word(uint64 hash)
{
	uint32 first = hash_to_range(hash >> 32, claimed_word_count);
	uint64 claim = hash | 1;

	for (uint32 i = 0; i < MAX_CLAIM_PROBES; i++)
	{
		uint32 index = (first + i) % claimed_word_count;
		uint64 claimant = pg_atomic_read_u64(&claimants[index]);

		/* A failed swap leaves the winner in "claimant". */
		if ((claimant == 0 && pg_atomic_compare_exchange_u64(
								  &claimants[index], &claimant, claim)) ||
			claimant == claim)
			return &coarse_words[index];
	}
	return &coarse_words[first];
}

StampWord *
stamp_relation_word(uint64 database_hash, Oid relid)
{
	return &coarse_words[claimed_word_count +
						 ((database_hash >> 32) + relid) % relation_word_count];
}

static Members
decode(uint64 word)
{
	uint64 newest = word >> STAMP_NEWEST_SHIFT;
	uint64 span = (word >> 1) & MAX_SPAN;

	return (Members){span == MAX_SPAN ? 0 : newest - span, newest,
					 (word & WIDE) != 0};
}

static uint64
encode(Members members)
{
	uint64 span = Min(members.newest - members.oldest, MAX_SPAN);

	Assert(members.oldest <= members.newest);

	return members.newest << STAMP_NEWEST_SHIFT | span << 1 |
		   (members.wide || span == MAX_SPAN ? WIDE : 0);
}

static inline bool
is_member(const Members *members, uint64 xid)
{
	if (members->wide)
		return members->oldest <= xid && xid <= members->newest;
	return xid == members->oldest || xid == members->newest;
}

static void
add_member(Members *members, uint64 xid)
{
	if (is_member(members, xid))
		return;
	members->wide = members->oldest != members->newest;
	members->oldest = Min(members->oldest, xid);
	members->newest = Max(members->newest, xid);
}

/* Widen a transaction id that is within two billion of a known one. */
static inline uint64
widen(TransactionId xid, uint64 nearby)
{
	return nearby + (int32) (xid - (TransactionId) nearby);
}

static inline uint64
own_xid(void)
{
	return U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
}

SnapshotBounds
stamp_bounds(Snapshot snapshot)
{
	/* Any recent value will do, so spare every statement XidGenLock. */
	uint64 next = unpromised_next_xid();

	return (SnapshotBounds){widen(snapshot->xmin, next),
							widen(snapshot->xmax, next)};
}

/* The slow half of stamp_is_settled(). */
pg_noinline bool
stamp_members_finished(uint64 word, const SnapshotBounds *bounds,
					   Snapshot snapshot)
{
	Members members = decode(word);

	Assert(!stamp_is_before(word, bounds));

	/* A snapshot leaves out our own xid, and from recovery it has no xip. */
	if (members.newest >= bounds->xmax || snapshot->takenDuringRecovery ||
		(own_xid() != 0 && is_member(&members, own_xid())))
		return false;
	for (uint32 i = 0; i < snapshot->xcnt; i++)
	{
		if (is_member(&members, widen(snapshot->xip[i], bounds->xmax)))
			return false;
	}
	return true;
}

/*
 * Add to "kept" the old members that a snapshot shows as running.  Only
 * finished ones may be dropped (invariant 2).
 */
static void
keep_running(Members *kept, Members old, Snapshot snapshot)
{
	SnapshotBounds bounds = stamp_bounds(snapshot);

	for (uint32 i = 0; i < snapshot->xcnt; i++)
	{
		uint64 xid = widen(snapshot->xip[i], bounds.xmax);

		if (is_member(&old, xid))
			add_member(kept, xid);
	}
	if (old.newest < bounds.xmax)
		return;

	add_member(kept, old.newest);
	if (old.wide)
	{
		uint64 first = Max(old.oldest, bounds.xmax);

		add_member(kept, first);
		kept->wide |= old.newest - first > 1;
	}
	else if (old.oldest >= bounds.xmax)
		add_member(kept, old.oldest);
}

/*
 * Make this transaction a member of these words.  Call it before the commit is
 * visible (invariant 1).
 */
void
stamp_words(StampWord *const *words, int count)
{
	static SnapshotData snapshot_space = {.snapshot_type = SNAPSHOT_MVCC};
	Snapshot running = NULL;
	uint64 me = own_xid();
	uint64 known_finished = Min(widen(RecentXmin, me), me);

	/*
	 * A transaction that wrote only to a foreign partition has no xid. Stamping
	 * with zero would erase the words.
	 */
	if (me == 0)
		return;

	for (int i = 0; i < count; i++)
	{
		uint64 word = pg_atomic_read_u64(words[i]);
		Members kept;

		if (i + PREFETCH_DISTANCE < count)
			__builtin_prefetch(words[i + PREFETCH_DISTANCE], 1);
		do
		{
			Members old = decode(word);

			kept = (Members){me, me, false};
			if (old.newest < known_finished ||
				(old.oldest == me && old.newest == me))
				continue;
			if (!running)
				running = GetSnapshotData(&snapshot_space);
			keep_running(&kept, old, running);
		} while (
			!pg_atomic_compare_exchange_u64(words[i], &word, encode(kept)));
		Assert(is_member(&kept, me));
	}
}

/*
 * Set the floor, if it is not set yet (invariant 8).  A transaction that was
 * prepared before a restart or promotion has stamped nothing here.  The next
 * xid at any moment after recovery is a safe floor, and the earlier it is
 * taken, the sooner the caches can be used.  So this is called as each
 * transaction ends, including the one that opens a session.
 */
void
stamps_set_floor(void)
{
	uint64 unset = 0;

	if (likely(pg_atomic_read_u64(&state->floor) != 0) || RecoveryInProgress())
		return;
	pg_atomic_compare_exchange_u64(
		&state->floor, &unset,
		U64FromFullTransactionId(ReadNextFullTransactionId()));
}

/*
 * Can a snapshot rely on the words?  Not if it is older than the floor
 * (invariant 8), or if its xids are too large for a word.
 */
bool
stamps_cover(const SnapshotBounds *bounds)
{
	stamps_set_floor();
	return bounds->xmin >= pg_atomic_read_u64(&state->floor) &&
		   bounds->xmax < MAX_XID;
}

/* How many transactions are committing DDL that stamps this coarse word. */
static inline pg_atomic_uint32 *
ddl_counter(const StampWord *word)
{
	Assert(word >= coarse_words &&
		   word < coarse_words + claimed_word_count + relation_word_count);

	return &ddl_committing[word - coarse_words];
}

/* Make statements that are under way read their DDL words again. */
void
stamps_note_ddl_activity(void)
{
	pg_atomic_fetch_add_u64(stamps_ddl_activity, 1);
}

/*
 * DDL becomes visible before its invalidation messages go out.  So it counts as
 * committing from before it stamps until after those messages, and readers do
 * not use the cache meanwhile (invariant 6).
 */
void
stamps_begin_ddl(StampWord *const *words, int count)
{
	for (int i = 0; i < count; i++)
		pg_atomic_fetch_add_u32(ddl_counter(words[i]), 1);
}

void
stamps_end_ddl(StampWord *const *words, int count)
{
	for (int i = 0; i < count; i++)
	{
		Assert(pg_atomic_read_u32(ddl_counter(words[i])) > 0);
		pg_atomic_fetch_sub_u32(ddl_counter(words[i]), 1);
	}
	stamps_note_ddl_activity();
}

/* May DDL on this word have messages still to send?  Read the word first. */
bool
stamps_ddl_is_committing(const StampWord *word)
{
	pg_read_barrier();
	return pg_atomic_read_u32(ddl_counter(word)) != 0 ||
		   pg_atomic_read_u32(&state->prepared_ddl_committing) != 0;
}

/* This transaction has done DDL, and is being prepared. */
void
stamps_note_prepared_ddl(void)
{
	uint64 old = pg_atomic_read_u64(&state->newest_prepared_ddl);

	while (old < own_xid() && !pg_atomic_compare_exchange_u64(
								  &state->newest_prepared_ddl, &old, own_xid()))
		continue;
}

/*
 * COMMIT PREPARED cannot tell what it commits, so it counts as DDL on every
 * word, unless no prepared DDL can be outstanding.  Returns whether it counted.
 */
bool
stamps_begin_prepared_ddl(void)
{
	uint64 next = U64FromFullTransactionId(ReadNextFullTransactionId());
	uint64 oldest = widen(GetOldestTransactionIdConsideredRunning(), next);

	stamps_set_floor();
	if (oldest >= pg_atomic_read_u64(&state->floor) &&
		oldest > pg_atomic_read_u64(&state->newest_prepared_ddl))
		return false;
	pg_atomic_fetch_add_u32(&state->prepared_ddl_committing, 1);
	return true;
}

void
stamps_end_prepared_ddl(void)
{
	Assert(pg_atomic_read_u32(&state->prepared_ddl_committing) > 0);

	pg_atomic_fetch_sub_u32(&state->prepared_ddl_committing, 1);
	stamps_note_ddl_activity();
}
