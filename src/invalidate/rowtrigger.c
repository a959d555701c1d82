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
#include "storage/lmgr.h"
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

/* A watch, with its column names looked up in one table. */
typedef struct ResolvedWatch
{
	uint64 name_hash;
	KeyWords words;
	RowKey *key; /* NULL if every write drops the whole cache */
	bool is_joined;
	bool has_noted_any; /* in this transaction */
	bool reads_all;
	List *read_attnos;
	Notes *notes;
	uint64 notes_xact; /* the transaction that the notes belong to */
	Filter *filter;
	uint32 filter_directory_version;
} ResolvedWatch;

/* A trigger's ResolvedWatches, kept until its table is invalidated. */
typedef struct ResolvedTrigger
{
	Oid trigger;
	bool is_valid;
	MemoryContext context;
	List *watches;
} ResolvedTrigger;

typedef struct WatchedTable
{
	Oid relid;		/* hash key */
	List *triggers; /* never freed, since TriggerCalls point at them */
} WatchedTable;

static HTAB *watched_tables;

static void
forget_triggers(const WatchedTable *table)
{
	ListCell *cell;

	foreach(cell, table ? table->triggers : NIL)
		((ResolvedTrigger *) lfirst(cell))->is_valid = false;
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

static ResolvedWatch *
resolve_watch(const Watch *watch, Relation table)
{
	ResolvedWatch *resolved = palloc0(sizeof(ResolvedWatch));
	ListCell *cell;

	resolved->name_hash = name_hash(watch->cache_name);
	resolved->words = watch_words(watch);
	if (resolved->words.parts != 0)
		resolved->key = rowkey_compile(watch->key_terms, table);
	resolved->is_joined = watch->join_number > 0;
	resolved->reads_all = watch->reads_all;
	foreach(cell, watch->read_names)
	{
		Form_pg_attribute column = rowkey_stored_column(table, lfirst(cell));

		if (column)
			resolved->read_attnos =
				lappend_int(resolved->read_attnos, column->attnum);
		else
			resolved->reads_all = true;
	}
	return resolved;
}

static void
resolve_trigger(ResolvedTrigger *entry, const Trigger *trigger, Relation table)
{
	MemoryContext caller;
	ListCell *cell;

	if (!entry->context)
		entry->context = AllocSetContextCreate(
			CacheMemoryContext, "cachethru trigger", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(entry->context);
	entry->watches = NIL;

	/*
	 * The writer's lock keeps the columns and the trigger from changing
	 * (invariant 10).
	 */
	caller = MemoryContextSwitchTo(entry->context);
	foreach(cell, watches_from_arguments(trigger->tgargs, trigger->tgnargs))
		entry->watches =
			lappend(entry->watches, resolve_watch(lfirst(cell), table));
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

static ResolvedTrigger *
find_trigger(Oid relid, Oid trigger)
{
	WatchedTable *table = find_table(relid);
	ResolvedTrigger *entry;
	MemoryContext caller;
	ListCell *cell;

	foreach(cell, table->triggers)
	{
		if (((ResolvedTrigger *) lfirst(cell))->trigger == trigger)
			return lfirst(cell);
	}
	caller = MemoryContextSwitchTo(CacheMemoryContext);
	entry = palloc0(sizeof(ResolvedTrigger));
	entry->trigger = trigger;
	table->triggers = lcons(entry, table->triggers);
	MemoryContextSwitchTo(caller);
	return entry;
}

/*
 * Did an UPDATE change a column that the cache reads?  This compares stored
 * bytes, so an equal value that was TOASTed again counts as a change.
 */
static bool
changes_read_column(const ResolvedWatch *watch, TupleTableSlot *old,
					TupleTableSlot *new)
{
	ListCell *cell;

	foreach(cell, watch->read_attnos)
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
	return watch->reads_all;
}

/*
 * Note the words of one row version.  The key of a new version also goes into
 * the Bloom filter now, before any snapshot can see it (invariant 12).
 */
static void
note_row(ResolvedWatch *watch, TupleTableSlot *row, bool is_new)
{
	uint64 hashes[MAX_KEY_COLUMNS];
	RowKeyResult result =
		watch->key ? rowkey_hash(watch->key, row, hashes) : ROWKEY_UNKNOWN;

	Assert(watch->notes_xact == xact_state->number);

	if (result == ROWKEY_UNKNOWN)
	{
		notes_add_whole(watch->notes);
		if (watch->filter)
			filter_disable(watch->filter);
	}
	if (result != ROWKEY_HASHED)
		return;

	if (!watch->notes->is_whole)
		notes_add(watch->notes, key_word(&watch->words, hashes));
	if (watch->is_joined && !watch->has_noted_any)
	{
		notes_add(watch->notes, any_word(&watch->words));
		watch->has_noted_any = true;
	}
	if (is_new && watch->filter)
		watch->notes->keys_added +=
			filter_add(watch->filter, filter_hash(&watch->words, hashes));
}

/*
 * Find the cache's current Bloom filter.  This is checked for each row, since a
 * build may begin in the middle of a statement (invariant 12).
 */
static inline void
update_filter(ResolvedWatch *watch)
{
	uint32 version = pg_atomic_read_u32(filter_directory_version);

	if (unlikely(watch->filter_directory_version != version))
	{
		watch->filter = filter_find(watch->name_hash);
		watch->filter_directory_version = version;
	}
	watch->notes->filter = watch->filter;
}

static void
note_event(ResolvedWatch *watch, TupleTableSlot *old, TupleTableSlot *new)
{
	if (watch->notes_xact != xact_state->number)
	{
		watch->notes = notes_for(watch->name_hash);
		watch->notes_xact = xact_state->number;
		watch->has_noted_any = false;
	}
	update_filter(watch);
	if ((watch->notes->is_whole && !watch->filter) ||
		(old && new && !changes_read_column(watch, old, new)))
		return;

	if (old)
		note_row(watch, old, false);
	if (new)
		note_row(watch, new, true);
	else
		watch->notes->keys_removed++;
}

/* Call once a row is written.  INSERT has no old row, and DELETE no new one. */
void
rowtrigger_note(TriggerCall *call, TupleTableSlot *old, TupleTableSlot *new)
{
	ResolvedTrigger *entry = call->resolved;
	ListCell *cell;

	Assert(old || new);
	/* This backend's lookups find the write by this lock (invariant 5). */
	Assert(CheckRelationLockedByMe(call->table, RowExclusiveLock, true));

	if (!entry || entry->trigger != call->trigger->tgoid)
		entry = call->resolved =
			find_trigger(RelationGetRelid(call->table), call->trigger->tgoid);
	if (!entry->is_valid)
		resolve_trigger(entry, call->trigger, call->table);
	foreach(cell, entry->watches)
		note_event(lfirst(cell), old, new);
}
