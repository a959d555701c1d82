/*
 * notes.c
 *		The words that this transaction will stamp when it commits.
 *
 * Stamping is put off so that others keep hitting while a writer works.  Notes
 * of a subtransaction that rolled back stay: they only cost a reload.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "invalidate/notes.h"
#include "invalidate/words.h"

/*
 * A transaction that writes more keys of a cache than this drops all of it.
 * That bounds the notes at 512 kB a cache, and their stamping at about a
 * millisecond.
 */
#define MAX_NOTES 32768
#define INITIAL_NOTES 4

typedef struct NotedWord
{
	uint32 number; /* see stamp_word_number() */
	char status;
} NotedWord;

#define SH_PREFIX word_set
#define SH_ELEMENT_TYPE NotedWord
#define SH_KEY_TYPE uint32
#define SH_KEY number
#define SH_HASH_KEY(set, key) murmurhash32(key)
#define SH_EQUAL(set, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "access/xact.h"
#include "lib/simplehash.h"

static Notes *all_notes;
static bool have_stamped;

/*
 * This transaction's notes for a cache, created on first use.  They are stamped
 * only if the transaction has an xid when it commits.
 */
Notes *
notes_for(uint64 name_hash)
{
	Notes *notes;

	Assert(IsTransactionState());

	for (notes = all_notes; notes; notes = notes->next)
	{
		if (notes->name_hash == name_hash)
			return notes;
	}
	notes = MemoryContextAlloc(TopTransactionContext, sizeof(Notes));
	*notes = (Notes){
		.name_hash = name_hash,
		.words = word_set_create(TopTransactionContext, INITIAL_NOTES, NULL),
		.next = all_notes};
	all_notes = notes;
	return notes;
}

void
notes_add(Notes *notes, StampWord *word)
{
	bool was_noted;

	/* Another extension's pre-commit callback may write after ours has run. */
	if (unlikely(have_stamped))
		stamp_words(&word, 1);
	else if (!notes->is_whole)
	{
		word_set_insert(notes->words, stamp_word_number(word), &was_noted);
		notes->is_whole = notes->words->members > MAX_NOTES;
	}
}

/* Note a write that may affect any key of the cache. */
void
notes_add_whole(Notes *notes)
{
	notes_add(notes, whole_word(notes->name_hash));
	notes->is_whole = true;
}

static void
stamp_noted(const Notes *notes)
{
	StampWord **words =
		palloc(sizeof(StampWord *) * (notes->words->members + 1));
	word_set_iterator position;
	NotedWord *noted;
	int count = 0;

	Assert(notes->is_whole || notes->words->members <= MAX_NOTES);

	if (notes->is_whole)
		words[count++] = whole_word(notes->name_hash);
	word_set_start_iterate(notes->words, &position);
	while (!notes->is_whole &&
		   (noted = word_set_iterate(notes->words, &position)))
		words[count++] = stamp_word_at(noted->number);
	stamp_words(words, count);
	pfree(words);
}

/* Call once, before the commit or PREPARE is visible (invariant 1). */
void
notes_stamp(void)
{
	Assert(IsTransactionState());
	Assert(!have_stamped);

	for (Notes *notes = all_notes; notes; notes = notes->next)
		stamp_noted(notes);
	have_stamped = true;
}

void
notes_end_transaction(void)
{
	Assert(!IsTransactionState());

	/* Count after an abort too: the Bloom filter keeps the bits that it set. */
	for (Notes *notes = all_notes; notes; notes = notes->next)
	{
		if (notes->filter && notes->keys_added + notes->keys_removed > 0)
			filter_count_changes(notes->filter, notes->keys_added,
								 notes->keys_removed);
	}
	all_notes = NULL;
	have_stamped = false;
}
