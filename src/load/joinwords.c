/*
 * joinwords.c
 *		Scope "join": the words of the rows that one key's joins reach.
 *
 * A load visits the tables of Analysis.join_order under its own snapshot.  At
 * each it takes the rows that satisfy the table's restrictions, and collects
 * the values that later tables are joined by.  It ignores the view's other
 * conditions, since a row that fails them today may pass tomorrow.  The entry
 * then depends on one join word for each value, whether or not any row has that
 * value yet.
 *
 * Where a table has too many values, the entry depends on its any word instead,
 * which every write to it stamps.  So it does for the tables joined from there.
 *
 * Nothing that is read here is returned, so privileges play no part.
 */
#include "postgres.h"

#include "access/table.h"
#include "lib/qunique.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "analyze/rowkey.h"
#include "analyze/watch.h"
#include "load/joinwords.h"
#include "load/rowscan.h"

/* Rows or values per table.  A hit reads a word in a few nanoseconds. */
#define MAX_ROWS 2000

/*
 * What fits in an entry's extra section, with room for a word for each table.
 */
#define MAX_WORDS 6000

/* A table this small is read whole even if the query could use an index. */
#define SMALL_TABLE_BLOCKS 16

typedef struct HashedValue
{
	uint64 hash;
	Datum value;
} HashedValue;

/* The values of one ValueOrigin, in order of their hashes. */
typedef struct ValueSet
{
	HashedValue *items;
	int count;
	bool is_unknown;
} ValueSet;

typedef struct Leaf
{
	ScanPath path;
	RowKey *row_key;   /* NULL if the index checks every restriction */
	List *join_attnos; /* of the table's join_columns, in this leaf */
	bool is_readable;
} Leaf;

/* What the loader keeps for each table in the join order. */
typedef struct Step
{
	const TableRef *table;
	KeyWords words;
	List *leaves;
} Step;

typedef struct Walk
{
	Snapshot snapshot;
	ValueSet *sets; /* by ValueOrigin.number */
	uint32 *words;
	int word_count;
	int rows; /* of the table at hand */
} Walk;

/* One choice of a value for each restriction, advanced like an odometer. */
typedef struct Choice
{
	int count;
	int parts[MAX_KEY_COLUMNS];
	const ValueSet *sets[MAX_KEY_COLUMNS];
	int positions[MAX_KEY_COLUMNS];
	bool has_started;
	Datum values[MAX_KEY_COLUMNS]; /* these two by part */
	uint64 hashes[MAX_KEY_COLUMNS];
} Choice;

static Leaf *
plan_leaf(const TableRef *table, Oid relid)
{
	Relation relation = table_open(relid, NoLock);
	Leaf *leaf = palloc0(sizeof(Leaf));
	ListCell *cell;

	leaf->path = rowscan_choose_table_path(relation, table);
	leaf->is_readable =
		leaf->path.column_count == list_length(table->terms) ||
		(leaf->row_key = rowkey_compile(table->terms, relation));

	foreach(cell, table->join_columns)
	{
		AttrNumber attno = ((ValueOrigin *) lfirst(cell))->attno;

		leaf->join_attnos = lappend_int(
			leaf->join_attnos,
			get_attnum(
				relid,
				NameStr(TupleDescAttr(table->desc, attno - 1)->attname)));
	}
	table_close(relation, NoLock);
	return leaf;
}

static List *
steps_of(Loader *loader)
{
	const Definition *definition = loader->definition;
	List *steps = NIL;
	MemoryContext caller;
	ListCell *cell;
	ListCell *leaf;

	if (loader->join_steps != NIL)
		return loader->join_steps;
	caller = MemoryContextSwitchTo(definition->context);
	foreach(cell, definition->analysis.join_order)
	{
		Step *step = palloc0(sizeof(Step));

		step->table = lfirst(cell);
		if (step->table->watch)
			step->words = watch_words(step->table->watch);
		foreach(leaf,
				step->table->join_columns != NIL ? step->table->leaves : NIL)
			step->leaves =
				lappend(step->leaves, plan_leaf(step->table, lfirst_oid(leaf)));
		steps = lappend(steps, step);
	}
	MemoryContextSwitchTo(caller);
	return loader->join_steps = steps;
}

static inline const ValueSet *
set_for(const Walk *walk, const TableRef *table, int part)
{
	return &walk->sets[((Restriction *) list_nth(table->restrictions, part))
						   ->origin->number];
}

/* Start on the restrictions that an index has, or with no path on all. */
static void
begin_choices(Choice *choice, const Walk *walk, const TableRef *table,
			  const ScanPath *path)
{
	choice->count =
		path ? path->column_count : list_length(table->restrictions);
	choice->has_started = false;
	for (int i = 0; i < choice->count; i++)
	{
		choice->parts[i] = path ? path->columns[i].part : i;
		choice->sets[i] = set_for(walk, table, choice->parts[i]);
		choice->positions[i] = 0;
		Assert(choice->sets[i]->count > 0 && !choice->sets[i]->is_unknown);
	}
}

/* No set may be empty. */
static bool
next_choice(Choice *choice)
{
	int digit = 0;

	while (choice->has_started)
	{
		if (digit == choice->count)
			return false;
		if (++choice->positions[digit] < choice->sets[digit]->count)
			break;
		choice->positions[digit++] = 0;
	}
	choice->has_started = true;
	for (int i = 0; i < choice->count; i++)
	{
		const HashedValue *item = &choice->sets[i]->items[choice->positions[i]];

		choice->values[choice->parts[i]] = item->value;
		choice->hashes[choice->parts[i]] = item->hash;
	}
	return true;
}

static int
compare_hashes(const void *a, const void *b)
{
	uint64 left = ((const HashedValue *) a)->hash;
	uint64 right = ((const HashedValue *) b)->hash;

	return (left > right) - (left < right);
}

/*
 * Does a row with these hashes satisfy the table's restrictions?  A collision
 * lets in a row too many, which only adds words.
 */
static bool
satisfies_restrictions(const Walk *walk, const TableRef *table,
					   const uint64 *hashes)
{
	for (int part = 0; part < list_length(table->restrictions); part++)
	{
		const ValueSet *set = set_for(walk, table, part);
		HashedValue wanted = {.hash = hashes[part]};

		if (!bsearch(&wanted, set->items, set->count, sizeof(HashedValue),
					 compare_hashes))
			return false;
	}
	return true;
}

static void
add_value(ValueSet *set, ValueOrigin *origin, Datum value)
{
	/* The room doubles whenever the count reaches a power of two. */
	if (set->count == 0)
		set->items = palloc(sizeof(HashedValue));
	else if ((set->count & (set->count - 1)) == 0)
		set->items = repalloc(set->items, sizeof(HashedValue) * set->count * 2);
	set->items[set->count++] = (HashedValue){
		keytype_hash(&origin->type, value),
		datumCopy(value, origin->type.by_value, origin->type.length)};
}

/* Returns false if the table's values cannot all be collected. */
static bool
take_row(Walk *walk, const TableRef *table, const Leaf *leaf,
		 TupleTableSlot *row)
{
	uint64 hashes[MAX_KEY_COLUMNS];
	ListCell *origin;
	ListCell *attno;

	if (leaf->row_key)
	{
		RowKeyResult result = rowkey_hash(leaf->row_key, row, hashes);

		if (result != ROWKEY_HASHED ||
			!satisfies_restrictions(walk, table, hashes))
			return result != ROWKEY_UNKNOWN;
	}
	forboth(origin, table->join_columns, attno, leaf->join_attnos)
	{
		bool isnull;
		Datum value = slot_getattr(row, lfirst_int(attno), &isnull);

		if (!isnull)
			add_value(&walk->sets[((ValueOrigin *) lfirst(origin))->number],
					  lfirst(origin), value);
	}
	return ++walk->rows <= MAX_ROWS;
}

static bool
read_leaf(Walk *walk, const TableRef *table, const Leaf *leaf)
{
	bool is_complete;
	RowScan scan;
	Choice choice;

	if (!leaf->is_readable || !rowscan_open(&scan, &leaf->path, walk->snapshot))
		return false;
	is_complete = scan.index || !leaf->path.has_other_index ||
				  RelationGetNumberOfBlocks(scan.table) <= SMALL_TABLE_BLOCKS;

	begin_choices(&choice, walk, table, &leaf->path);
	while (is_complete && next_choice(&choice))
	{
		rowscan_seek(&scan, choice.values);
		while (is_complete && rowscan_next(&scan))
			is_complete = take_row(walk, table, leaf, scan.row);
	}
	rowscan_close(&scan);
	return is_complete;
}

/*
 * For qunique_arg().  Values that only share a hash both stay, since the next
 * table is searched for each.
 */
static int
compare_values(const void *a, const void *b, void *type)
{
	const KeyType *key = type;

	return compare_hashes(a, b) != 0 ||
		   !datumIsEqual(((const HashedValue *) a)->value,
						 ((const HashedValue *) b)->value, key->by_value,
						 key->length);
}

static void
finish_sets(Walk *walk, const TableRef *table, bool is_complete)
{
	ListCell *cell;

	foreach(cell, table->join_columns)
	{
		ValueOrigin *origin = lfirst(cell);
		ValueSet *set = &walk->sets[origin->number];

		set->is_unknown = !is_complete;
		if (!is_complete || set->count <= 1)
			continue;
		qsort(set->items, set->count, sizeof(HashedValue), compare_hashes);
		set->count =
			(int) qunique_arg(set->items, set->count, sizeof(HashedValue),
							  compare_values, &origin->type);
	}
}

/*
 * How many combinations of values the table's restrictions allow.  Returns
 * MAX_ROWS + 1 if they are too many, or unknown.
 */
static int
count_choices(const Walk *walk, const TableRef *table)
{
	int choices = 1;

	for (int part = 0; part < list_length(table->restrictions); part++)
	{
		const ValueSet *set = set_for(walk, table, part);

		choices = Min(choices * (set->is_unknown ? MAX_ROWS + 1 : set->count),
					  MAX_ROWS + 1);
	}
	return choices;
}

static void
add_words(Walk *walk, const Step *step, int choices)
{
	bool is_few =
		choices <= MAX_ROWS && walk->word_count + choices <= MAX_WORDS;
	Choice choice;

	walk->words =
		repalloc(walk->words,
				 sizeof(uint32) * (walk->word_count + (is_few ? choices : 1)));
	if (!is_few)
	{
		walk->words[walk->word_count++] =
			stamp_word_number(any_word(&step->words));
		return;
	}
	begin_choices(&choice, walk, step->table, NULL);
	while (next_choice(&choice))
		walk->words[walk->word_count++] =
			stamp_word_number(key_word(&step->words, choice.hashes));
}

static void
take_step(Walk *walk, const Step *step)
{
	const TableRef *table = step->table;
	int choices = count_choices(walk, table);
	bool is_complete = choices <= MAX_ROWS;

	if (choices == 0)
		return;
	if (table->is_joined && table->watch)
		add_words(walk, step, choices);

	walk->rows = 0;
	for (int i = 0; is_complete && i < list_length(step->leaves); i++)
		is_complete = read_leaf(walk, table, list_nth(step->leaves, i));
	finish_sets(walk, table, is_complete);
}

/*
 * Lock the partitions that we will read, without waiting.  Returns false if one
 * is not available, or if the definition has been invalidated.
 */
static bool
lock_partitions(const Definition *definition)
{
	ListCell *cell;

	foreach(cell, definition->analysis.join_order)
	{
		const TableRef *table = lfirst(cell);
		bool is_own_leaf = list_length(table->leaves) == 1 &&
						   linitial_oid(table->leaves) == table->relid;

		if (table->join_columns != NIL && !is_own_leaf &&
			!rowscan_try_lock(table->leaves))
			return false;
	}
	return definition->is_valid;
}

/*
 * Call after the load.  Returns the words' numbers, or NULL if a partition is
 * locked.  See stamp_word_number().
 */
uint32 *
joinwords_collect(const Load *load, const Datum *values, const uint64 *hashes,
				  int *count)
{
	const Analysis *analysis = &load->loader->definition->analysis;
	HashedValue key[MAX_KEY_COLUMNS];
	Walk walk = {.snapshot = load->snapshot,
				 .sets = palloc0(sizeof(ValueSet) * analysis->origin_count),
				 .words = palloc(0)};
	ListCell *cell;

	if (!lock_partitions(load->loader->definition))
		return NULL;
	for (int part = 0; part < analysis->source.key_count; part++)
	{
		key[part] = (HashedValue){hashes[part], values[part]};
		walk.sets[part] = (ValueSet){&key[part], 1, false};
	}
	foreach(cell, steps_of(load->loader))
		take_step(&walk, lfirst(cell));
	*count = walk.word_count;
	return walk.words;
}
