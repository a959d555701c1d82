/*
 * rowtrigger.c
 *		The row trigger: from a written row to the words that it affects.
 *
 * This runs in every writer, so it takes no lock and looks at nothing but the
 * trigger's own arguments and table.  What it cannot make sense of drops the
 * whole cache.
 */
#include "postgres.h"

#include "executor/tuptable.h"
#include "utils/datum.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "analyze/rowkey.h"
#include "analyze/source.h"
#include "analyze/watch.h"
#include "invalidate/notes.h"
#include "invalidate/rowtrigger.h"
#include "invalidate/words.h"
#include "util/catalogchanges.h"
#include "util/xactstate.h"

/* A watch, resolved against one table. */
typedef struct Watcher
{
	uint64 name_hash;
	KeyWords words;
	RowKey *key; /* NULL if every write drops the whole cache */
	bool is_joined;
	bool has_noted_any; /* in this transaction */
	bool reads_all;
	List *read_attnos;
	Notes *notes;
	uint64 notes_xact; /* the transaction that they belong to */
	Filter *filter;
	uint32 filter_directory_version;
} Watcher;

typedef struct TriggerWatchers
{
	Oid trigger;
	bool is_valid;
	MemoryContext context;
	List *watchers;
} TriggerWatchers;

typedef struct WatchedTable
{
	Oid relid;		/* hash key */
	List *triggers; /* never removed, since firing sites point at them */
} WatchedTable;

static HTAB *watched_tables;

static void
forget_triggers(const WatchedTable *table)
{
	ListCell *cell;

	foreach(cell, table ? table->triggers : NIL)
		((TriggerWatchers *) lfirst(cell))->is_valid = false;
}

static void
forget_table(Oid relid)
{
	HASH_SEQ_STATUS scan;
	WatchedTable *table;

	if (OidIsValid(relid))
	{
		forget_triggers(hash_search(watched_tables, &relid, HASH_FIND, NULL));
		return;
	}
	hash_seq_init(&scan, watched_tables);
	while ((table = hash_seq_search(&scan)) != NULL)
		forget_triggers(table);
}

static Watcher *
resolve_watch(const Watch *watch, Relation table)
{
	Watcher *watcher = palloc0(sizeof(Watcher));
	ListCell *cell;

	watcher->name_hash = name_hash(watch->cache_name);
	watcher->words = watch_words(watch);
	if (watcher->words.parts != 0)
		watcher->key = rowkey_compile(watch->key_terms, table);
	watcher->is_joined = watch->join_number > 0;
	watcher->reads_all = watch->reads_all;
	foreach(cell, watch->read_names)
	{
		Form_pg_attribute column = rowkey_stored_column(table, lfirst(cell));

		if (column)
			watcher->read_attnos =
				lappend_int(watcher->read_attnos, column->attnum);
		else
			watcher->reads_all = true;
	}
	return watcher;
}

static void
resolve_trigger(TriggerWatchers *entry, const Trigger *trigger, Relation table)
{
	MemoryContext caller;
	ListCell *cell;

	if (!entry->context)
		entry->context = AllocSetContextCreate(
			CacheMemoryContext, "cachethru trigger", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(entry->context);
	entry->watchers = NIL;

	/* The writer's lock keeps the columns and the trigger as they are. */
	caller = MemoryContextSwitchTo(entry->context);
	foreach(cell, watches_from_arguments(trigger->tgargs, trigger->tgnargs))
		entry->watchers =
			lappend(entry->watchers, resolve_watch(lfirst(cell), table));
	MemoryContextSwitchTo(caller);
	entry->is_valid = true;
}

static WatchedTable *
find_table(Oid relid)
{
	WatchedTable *table;
	bool found;

	if (!watched_tables)
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = sizeof(WatchedTable)};

		watched_tables = hash_create("cachethru triggers", 16, &control,
									 HASH_ELEM | HASH_BLOBS);
		catalogchanges_listen(CHANGE_OF_RELATION, forget_table);
	}
	table = hash_search(watched_tables, &relid, HASH_ENTER, &found);
	if (!found)
		table->triggers = NIL;
	return table;
}

static TriggerWatchers *
find_trigger(Oid relid, Oid trigger)
{
	WatchedTable *table = find_table(relid);
	TriggerWatchers *entry;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, table->triggers)
	{
		if (((TriggerWatchers *) lfirst(cell))->trigger == trigger)
			return lfirst(cell);
	}
	caller = MemoryContextSwitchTo(CacheMemoryContext);
	entry = palloc0(sizeof(TriggerWatchers));
	entry->trigger = trigger;
	table->triggers = lcons(entry, table->triggers);
	MemoryContextSwitchTo(caller);
	return entry;
}

/* Compares stored bytes, so an equal value toasted anew counts as a change. */
static bool
reads_a_change(const Watcher *watcher, TupleTableSlot *old, TupleTableSlot *new)
{
	ListCell *cell;

	foreach(cell, watcher->read_attnos)
	{
		int attno = lfirst_int(cell);
		Form_pg_attribute column =
			TupleDescAttr(old->tts_tupleDescriptor, attno - 1);
		bool old_is_null;
		bool new_is_null;
		Datum old_value = slot_getattr(old, attno, &old_is_null);
		Datum new_value = slot_getattr(new, attno, &new_is_null);

		if (old_is_null != new_is_null ||
			(!old_is_null && !datumIsEqual(old_value, new_value,
										   column->attbyval, column->attlen)))
			return true;
	}
	return watcher->reads_all;
}

static void
note_row(Watcher *watcher, TupleTableSlot *row, bool is_new)
{
	uint64 hashes[MAX_KEY_COLUMNS];
	RowKeyResult result =
		watcher->key ? rowkey_hash(watcher->key, row, hashes) : ROWKEY_UNKNOWN;

	if (result == ROWKEY_UNKNOWN)
	{
		notes_add_whole(watcher->notes);
		if (watcher->filter)
			filter_disable(watcher->filter);
	}
	if (result != ROWKEY_HASHED)
		return;

	if (!watcher->notes->is_whole)
		notes_add(watcher->notes, key_word(&watcher->words, hashes));
	if (watcher->is_joined && !watcher->has_noted_any)
	{
		notes_add(watcher->notes, any_word(&watcher->words));
		watcher->has_noted_any = true;
	}
	if (is_new && watcher->filter)
		watcher->notes->keys_added +=
			filter_add(watcher->filter, filter_hash(&watcher->words, hashes));
}

/*
 * Checked for each row, since a build may begin in the middle of a statement.
 */
static inline void
follow_filter(Watcher *watcher)
{
	uint32 version = pg_atomic_read_u32(filter_directory_version);

	if (unlikely(watcher->filter_directory_version != version))
	{
		watcher->filter = filter_find(watcher->name_hash);
		watcher->filter_directory_version = version;
	}
	watcher->notes->filter = watcher->filter;
}

static void
note_event(Watcher *watcher, TupleTableSlot *old, TupleTableSlot *new)
{
	if (watcher->notes_xact != xact_state->number)
	{
		watcher->notes = notes_for(watcher->name_hash);
		watcher->notes_xact = xact_state->number;
		watcher->has_noted_any = false;
	}
	follow_filter(watcher);
	if ((watcher->notes->is_whole && !watcher->filter) ||
		(old && new && !reads_a_change(watcher, old, new)))
		return;

	if (old)
		note_row(watcher, old, false);
	if (new)
		note_row(watcher, new, true);
	else
		watcher->notes->keys_removed++;
}

/* Call once a row is written.  INSERT has no old row, and DELETE no new one. */
void
rowtrigger_note(FiringSite *site, TupleTableSlot *old, TupleTableSlot *new)
{
	TriggerWatchers *entry = site->watchers;
	ListCell *cell;

	if (!entry || entry->trigger != site->trigger->tgoid)
		entry = site->watchers =
			find_trigger(RelationGetRelid(site->table), site->trigger->tgoid);
	if (!entry->is_valid)
		resolve_trigger(entry, site->trigger, site->table);
	foreach(cell, entry->watchers)
		note_event(lfirst(cell), old, new);
}
