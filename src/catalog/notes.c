/*
 * notes.c
 *		The words that this transaction will stamp when it commits.
 *
 * Stamping is put off so that others keep hitting while a writer works.  Notes
 * of a subtransaction that rolled back stay: they only cost a reload.
 */
#include "postgres.h"

#include "lib/qunique.h"
#include "utils/memutils.h"

#include "catalog/notes.h"
#include "catalog/words.h"

/*
 * A transaction that writes more than half this many keys of a cache drops all
 * of it.  That bounds the notes at 512 kB a cache, and their stamping at about
 * a millisecond.
 */
#define MAX_NOTES 65536
#define INITIAL_NOTES 8

#define ST_SORT sort_words
#define ST_ELEMENT_TYPE uintptr_t
#define ST_COMPARE(a, b) ((*(a) > *(b)) - (*(a) < *(b)))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

uint64 notes_generation = 1;

static Notes *all_notes;
static bool have_stamped;

/* They count only if the transaction has an xid when it commits. */
Notes *
notes_for(uint64 cache_salt)
{
	Notes *notes;

	for (notes = all_notes; notes; notes = notes->next)
	{
		if (notes->cache_salt == cache_salt)
			return notes;
	}
	notes = MemoryContextAlloc(TopTransactionContext, sizeof(Notes));
	*notes =
		(Notes){.cache_salt = cache_salt,
				.words = MemoryContextAlloc(
					TopTransactionContext, sizeof(StampWord *) * INITIAL_NOTES),
				.capacity = INITIAL_NOTES,
				.next = all_notes};
	all_notes = notes;
	return notes;
}

static int
compare_words(const void *a, const void *b)
{
	return *(StampWord *const *) a != *(StampWord *const *) b;
}

/* Returns false if there are too many distinct words. */
static bool
make_room(Notes *notes)
{
	if (notes->capacity < MAX_NOTES)
	{
		notes->words =
			repalloc(notes->words, sizeof(StampWord *) * notes->capacity * 2);
		notes->capacity *= 2;
		return true;
	}
	sort_words((uintptr_t *) notes->words, notes->count);
	notes->count = (int) qunique(notes->words, notes->count,
								 sizeof(StampWord *), compare_words);
	return notes->count <= MAX_NOTES / 2;
}

void
notes_add(Notes *notes, StampWord *word)
{
	/* Another extension's pre-commit callback may write after ours has run. */
	if (unlikely(have_stamped))
		stamp_words(&word, 1);
	else if (notes->is_whole ||
			 (notes->count > 0 && notes->words[notes->count - 1] == word))
		return;
	else if (notes->count < notes->capacity || make_room(notes))
		notes->words[notes->count++] = word;
	else
		notes_add_whole(notes);
}

void
notes_add_whole(Notes *notes)
{
	notes->count = 0;
	notes->is_whole = false;
	notes_add(notes, whole_word(notes->cache_salt));
	notes->is_whole = true;
}

void
notes_stamp(void)
{
	for (Notes *notes = all_notes; notes; notes = notes->next)
		stamp_words(notes->words, notes->count);
	have_stamped = true;
}

void
notes_end_transaction(void)
{
	/* The bits of a transaction that aborted stay set, too. */
	for (Notes *notes = all_notes; notes; notes = notes->next)
	{
		if (notes->filter && notes->keys_added + notes->keys_removed > 0)
			filter_count_changes(notes->filter, notes->keys_added,
								 notes->keys_removed);
	}
	all_notes = NULL;
	have_stamped = false;
	notes_generation++;
}
