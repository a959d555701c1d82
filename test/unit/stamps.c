/*
 * stamps.c
 *		Random schedules of writers, loaders and readers, against a model.
 *
 * The model keeps every writer of a word and every transaction that a snapshot
 * sees as finished, as sets with one bit for each transaction of the round.
 */
#include "postgres.h"

#include "unit.h"

#include "util/compat.h"

static FullTransactionId next_xid;
#undef compat_next_xid
#define compat_next_xid next_xid

#include "shmem/stamps.c"

#define ROUNDS 20000
#define STEPS 300
#define TRANSACTIONS 64
#define SNAPSHOTS 4
#define WORDS 2
#define NOBODY (-1)

typedef uint64 Set;
#define ONLY(transaction) (UINT64CONST(1) << (transaction))

typedef struct ModelSnapshot
{
	int owner; /* a running transaction, or NOBODY */
	Set finished;
	uint64 xmin;
	uint64 xmax;
	uint32 count;
	TransactionId xip[TRANSACTIONS];
} ModelSnapshot;

typedef struct ModelWord
{
	StampWord word;
	Set writers;
	uint64 entry_word; /* what the last load stored */
	Set entry_writers;
} ModelWord;

static struct
{
	int begun;
	int most_running;
	uint64 xids[TRANSACTIONS];
	TransactionId recent_xmins[TRANSACTIONS];
	Set running;
	Set finished;
	Set stamping;
	uint64 newest_finished;
	ModelSnapshot snapshots[SNAPSHOTS];
	ModelWord words[WORDS];
} model;

static int current; /* the transaction whose backend is at work */
static long hits, wide_hits, saturated_hits, wrapped_hits, overtaken;

static void step(void);

static ModelSnapshot
take_snapshot(int owner)
{
	uint64 xmax = model.newest_finished + 1;
	ModelSnapshot snapshot = {owner, model.finished, 0, 0, 0, {0}};

	while (!TransactionIdIsNormal((TransactionId) xmax))
		xmax++;
	snapshot.xmin = snapshot.xmax = xmax;
	for (int i = 0; i < model.begun; i++)
	{
		if (!(model.running & ONLY(i)) || model.xids[i] >= xmax)
			continue;
		snapshot.xmin = Min(snapshot.xmin, model.xids[i]);
		if (i != owner)
			snapshot.xip[snapshot.count++] = (TransactionId) model.xids[i];
	}
	return snapshot;
}

/* The server's form has only the low halves of the transaction ids. */
static SnapshotData
server_form(ModelSnapshot *snapshot)
{
	return (SnapshotData){.xmin = (TransactionId) snapshot->xmin,
						  .xmax = (TransactionId) snapshot->xmax,
						  .xip = snapshot->xip,
						  .xcnt = snapshot->count};
}

TransactionId RecentXmin;

FullTransactionId
GetTopFullTransactionIdIfAny(void)
{
	return FullTransactionIdFromU64(current == NOBODY ? 0 :
														model.xids[current]);
}

/*
 * Other transactions take steps meanwhile, so that the snapshot ages and
 * stamp_words()'s compare-and-swap may fail.
 */
Snapshot
GetSnapshotData(Snapshot result)
{
	static ModelSnapshot kept;
	ModelSnapshot snapshot = take_snapshot(current);
	uint64 before = pg_atomic_read_u64(&model.words[0].word);

	while (random_below(3))
		step();
	overtaken += pg_atomic_read_u64(&model.words[0].word) != before;
	current = snapshot.owner;
	kept = snapshot;
	*result = server_form(&kept);
	return result;
}

static int
count_of(Set set)
{
	return __builtin_popcountll(set);
}

/* A running transaction that is not in the middle of stamping, or NOBODY. */
static int
pick_running(void)
{
	Set idle = model.running & ~model.stamping;

	if (!idle)
		return NOBODY;
	for (int skip = (int) random_below(count_of(idle)); skip > 0; skip--)
		idle &= idle - 1;
	return __builtin_ctzll(idle);
}

static uint64
assign_xid(void)
{
	uint64 xid = next_xid.value;

	FullTransactionIdAdvance(&next_xid);
	return xid;
}

static void
begin(void)
{
	if (model.begun == TRANSACTIONS ||
		count_of(model.running) == model.most_running)
		return;
	model.recent_xmins[model.begun] = take_snapshot(NOBODY).xmin;
	model.xids[model.begun] = assign_xid();
	model.running |= ONLY(model.begun++);
}

static void
finish(int transaction)
{
	model.running &= ~ONLY(transaction);
	model.finished |= ONLY(transaction);
	model.newest_finished = Max(model.newest_finished, model.xids[transaction]);
	for (int i = 0; i < SNAPSHOTS; i++)
	{
		if (model.snapshots[i].owner == transaction)
			model.snapshots[i] = take_snapshot(NOBODY);
	}
}

/* Unrelated transactions come and go: one, or about as many as a span holds. */
static void
pass_xids(void)
{
	if (random_below(8) == 0)
		next_xid.value += MAX_SPAN - random_below(12);
	while (!TransactionIdIsNormal(XidFromFullTransactionId(next_xid)))
		next_xid.value++;
	model.newest_finished = assign_xid();
}

static void
stamp(int transaction, ModelWord *word)
{
	StampWord *target = &word->word;

	current = transaction;
	RecentXmin = model.recent_xmins[transaction];
	model.stamping |= ONLY(transaction);
	stamp_words(&target, 1);
	model.stamping &= ~ONLY(transaction);
	word->writers |= ONLY(transaction);
}

static uint64
newest_of(Set writers)
{
	return model.xids[63 - __builtin_clzll(writers)];
}

/* Two writers that are close enough together need no wide word. */
static bool
may_be_wide(Set writers)
{
	return count_of(writers) > 2 ||
		   (writers &&
			newest_of(writers) - model.xids[__builtin_ctzll(writers)] >=
				MAX_SPAN);
}

static void
look_up(ModelSnapshot *snapshot, ModelWord *word)
{
	SnapshotData data = server_form(snapshot);
	SnapshotBounds bounds = stamp_bounds(&data);
	uint64 value = pg_atomic_read_u64(&word->word);
	Set visible = word->writers & snapshot->finished;
	Members members = decode(value);

	CHECK(bounds.xmin == snapshot->xmin && bounds.xmax == snapshot->xmax);
	CHECK(!members.wide || may_be_wide(word->writers));

	current = snapshot->owner;
	if (!stamp_is_settled(value, &bounds, &data))
	{
		/* A word that has been wide may also wait for older non-writers. */
		CHECK(visible != word->writers ||
			  (may_be_wide(word->writers) &&
			   newest_of(word->writers) >= snapshot->xmin));
		return;
	}
	/* Settled means that all writers are visible (invariant 2). */
	CHECK(visible == word->writers);
	if (value != word->entry_word)
	{
		word->entry_word = value;
		word->entry_writers = visible;
		return;
	}

	/* The same settled word means the same writers (invariants 3, 4). */
	CHECK(visible == word->entry_writers);
	hits++;
	wide_hits += members.wide;
	saturated_hits += members.wide && members.oldest == 0;
	wrapped_hits +=
		members.oldest != 0 && members.oldest >> 32 != members.newest >> 32;
}

static void
step(void)
{
	ModelSnapshot *snapshot = &model.snapshots[random_below(SNAPSHOTS)];
	ModelWord *word = &model.words[random_below(WORDS)];
	int transaction = pick_running();
	uint32 choice = random_below(16);

	if (choice < 3)
		begin();
	else if (choice < 4)
		pass_xids();
	else if (choice < 7)
		*snapshot = take_snapshot(random_below(2) ? transaction : NOBODY);
	else if (choice < 11 || transaction == NOBODY)
		look_up(snapshot, word);
	else if (choice < 13)
		stamp(transaction, word);
	else
		finish(transaction);
}

static void
run_round(void)
{
	/* A new cluster, the sign bit, two wraparounds, and the highest words. */
	static const uint64 landmarks[] = {
		40, UINT64CONST(1) << 31, UINT64CONST(1) << 32, UINT64CONST(77) << 32,
		MAX_XID + 1 - (UINT64CONST(1) << 32)};

	memset(&model, 0, sizeof(model));
	model.most_running = 2 + (int) random_below(7);
	next_xid.value =
		landmarks[random_below(lengthof(landmarks))] - 1 - random_below(30);
	model.newest_finished = assign_xid();
	for (int i = 0; i < SNAPSHOTS; i++)
		model.snapshots[i] = take_snapshot(NOBODY);
	for (int i = 0; i < STEPS; i++)
		step();
}

int
main(void)
{
	run_rounds(run_round, ROUNDS);
	printf("stamps: %ld hits, %ld on wide words, %ld on saturated ones, "
		   "%ld across a wraparound; %ld stamps overtaken\n",
		   hits, wide_hits, saturated_hits, wrapped_hits, overtaken);
	CHECK(wide_hits > 0 && saturated_hits > 0 && wrapped_hits > 0 &&
		  overtaken > 0);
	return 0;
}
