/*
 * misscost.c
 *		Whether going through the cache could make a read much slower.
 *
 * A miss loads all the rows and columns of its keys, and a hit copies them.
 * The ordinary plan may do far less: stop early, use the index of another
 * condition, or skip a column, and with it a function, a join or the heap.
 * Any key may be far larger than the average, so the rules here look at what
 * the plans do and never at how much, nor at what the cache has held so far.
 *
 * If a key has at most one row, a hit is always cheap.  Then a read for which a
 * load is not may still take the hits that other reads have left.
 */
#include "postgres.h"

#include <math.h>

#include "access/heaptoast.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "planner/planwork.h"
#include "planner/transparent.h"
#include "planner/uniqueness.h"

/* This many needless lookups cost about as much as starting a statement. */
#define FEW_KEYS 16

/* Repeated scans of a small table are as harmless, up to this total cost. */
#define SPARE_COST 150

/* Handling a row at all costs about as much as copying this many bytes. */
#define ROW_OVERHEAD_BYTES 100

/*
 * Most applications use a few select lists for a source, but generated queries
 * may use any number.
 */
#define MAX_KEPT_PLANS 64

typedef struct KeptWork
{
	Bitmapset *columns;
	AttrNumber sorted_by;
	PlanWork work;
} KeptWork;

/*
 * Facts about a source, kept with its definition.  They are therefore discarded
 * when an index or the statistics of a relation beneath it change.
 */
typedef struct SourceFacts
{
	bool has_one_row;	  /* for each key */
	bool has_toast;		  /* some relation beneath it has values out of line */
	Bitmapset *columns;	  /* all but the key and the dropped ones */
	Bitmapset *unbounded; /* those whose values may be of any size */
	List *plans;		  /* KeptWork, the oldest first */
} SourceFacts;

/* The relation may be gone, or unlogged on a standby and so have no file. */
static bool
toast_has_pages(Oid relid)
{
	Relation relation = try_relation_open(relid, AccessShareLock);
	bool has_pages = false;

	if (!relation)
		return false;
	if (OidIsValid(relation->rd_rel->reltoastrelid) &&
		(RelationIsPermanent(relation) || !RecoveryInProgress()))
	{
		Relation toast =
			relation_open(relation->rd_rel->reltoastrelid, AccessShareLock);

		has_pages = RelationGetNumberOfBlocks(toast) > 0;
		relation_close(toast, AccessShareLock);
	}
	relation_close(relation, AccessShareLock);
	return has_pages;
}

static bool
has_toast(const Analysis *analysis)
{
	ListCell *cell;

	foreach(cell, list_concat_copy(analysis->relations, analysis->related))
	{
		if (toast_has_pages(lfirst_oid(cell)))
			return true;
	}
	return false;
}

/*
 * No invalidation is sent when a table gets its first TOASTed value.  So a scan
 * that assumed there were none calls this when it sees a large row.
 */
void
transparent_recheck_toast(Reader *reader)
{
	if (!has_toast(&reader->definition->analysis))
		return;
	if (reader->facts)
		reader->facts->has_toast = true;
	transparent_replan();
}

/* A numeric can be long too, but the sums that most views have are not. */
static bool
is_unbounded(const FormData_pg_attribute *column)
{
	int32 modifier = column->atttypmod;
	Oid type = getBaseTypeAndTypmod(column->atttypid, &modifier);
	int32 size = type_maximum_size(type, modifier);

	return column->attlen == -1 && type != NUMERICOID &&
		   (size < 0 || size > (int32) TOAST_TUPLE_THRESHOLD);
}

static void
classify_columns(SourceFacts *facts, const Analysis *analysis,
				 const Bitmapset *key)
{
	for (int attno = 1; attno <= analysis->source.row_desc->natts; attno++)
	{
		Form_pg_attribute column =
			TupleDescAttr(analysis->source.row_desc, attno - 1);

		if (column->attisdropped || bms_is_member(attno, key))
			continue;
		facts->columns = bms_add_member(facts->columns, attno);
		if (is_unbounded(column))
			facts->unbounded = bms_add_member(facts->unbounded, attno);
	}
}

static SourceFacts *
facts_of(const KeyedRead *read)
{
	Reader *reader = read->reader;
	const Analysis *analysis = &reader->definition->analysis;
	Bitmapset *key = NULL;
	SourceFacts facts = {0};
	MemoryContext caller;

	if (reader->facts)
		return reader->facts;
	for (int part = 0; part < analysis->source.key_count; part++)
		key = bms_add_member(key, analysis->source.keys[part].attno);
	facts.has_one_row =
		uniqueness_holds(rt_fetch(read->varno, read->query->rtable), key);
	facts.has_toast = has_toast(analysis);

	caller = MemoryContextSwitchTo(reader->definition->context);
	classify_columns(&facts, analysis, key);
	reader->facts = palloc(sizeof(SourceFacts));
	*reader->facts = facts;
	MemoryContextSwitchTo(caller);
	return reader->facts;
}

static void
keep_work(Reader *reader, const KeptWork *work)
{
	MemoryContext caller = MemoryContextSwitchTo(reader->definition->context);
	SourceFacts *facts = reader->facts;
	KeptWork *kept = palloc(sizeof(KeptWork));

	*kept = (KeptWork){bms_copy(work->columns), work->sorted_by, work->work};
	facts->plans = lappend(facts->plans, kept);
	if (list_length(facts->plans) > MAX_KEPT_PLANS)
	{
		kept = linitial(facts->plans);
		facts->plans = list_delete_first(facts->plans);
		bms_free(kept->columns);
		pfree(kept);
	}
	MemoryContextSwitchTo(caller);
}

static PlanWork
work_of(Reader *reader, Bitmapset *columns, AttrNumber sorted_by)
{
	KeptWork new = {.columns = columns, .sorted_by = sorted_by};
	ListCell *cell;

	Assert(reader->facts != NULL);

	foreach(cell, reader->facts->plans)
	{
		const KeptWork *kept = lfirst(cell);

		if (kept->sorted_by == sorted_by && bms_equal(kept->columns, columns))
			return kept->work;
	}
	new.work = planwork_of(&reader->definition->analysis, columns, sorted_by);
	keep_work(reader, &new);
	return new.work;
}

static PlanWork
work_of_load(Reader *reader)
{
	return work_of(reader, bms_make_singleton(ALL_COLUMNS), 0);
}

static bool
covers(const Bitmapset *columns, const Bitmapset *others)
{
	return bms_is_member(ALL_COLUMNS, columns) ||
		   bms_is_subset(others, columns);
}

/* Does a load do no more than the plan for the read's columns and order? */
static bool
load_matches_plan(const KeyedRead *read, const SourceFacts *facts)
{
	const Demand *demand = &read->demand;
	AttrNumber sorted_by = facts->has_one_row ? 0 : demand->sorted_by;
	PlanWork load;
	PlanWork plain;

	if (sorted_by == 0 && covers(demand->computed, facts->columns))
		return true;
	load = work_of_load(read->reader);
	plain = work_of(read->reader, demand->computed, sorted_by);
	return load.is_known && plain.is_known && load.scans <= plain.scans &&
		   load.heap_scans <= plain.heap_scans && load.calls <= plain.calls &&
		   (sorted_by == 0 || load.sorts < plain.sorts) &&
		   (facts->has_one_row ||
			load.width <= 2 * plain.width + ROW_OVERHEAD_BYTES);
}

/* A load reads the source once for each key, and a plan once for them all. */
static bool
load_repeats_work(const KeyedRead *read)
{
	PlanWork load;

	if (read->key_count <= 1)
		return false;
	load = work_of_load(read->reader);
	return !load.is_known || !load.is_narrowed ||
		   (load.fixed_cost > 0 &&
			(read->key_count - 1) * load.fixed_cost > SPARE_COST);
}

/* A condition that is pushed into a view may spare it a join or a call. */
static bool
conditions_save_work(const KeyedRead *read)
{
	PlanWork load;

	if (!read->demand.is_filtered)
		return false;
	load = work_of_load(read->reader);
	return read->demand.filters_key || !load.is_known || load.scans > 1 ||
		   load.calls > 0;
}

static bool
many_rows_are_harmless(const KeyedRead *read, const SourceFacts *facts)
{
	const Demand *demand = &read->demand;

	return demand->is_streamed && !demand->is_filtered &&
		   isinf(demand->row_limit) && !load_repeats_work(read) &&
		   load_matches_plan(read, facts);
}

/*
 * Can the read use the cache with no risk of being much slower?  Also sets the
 * flags for the conditions that each execution must check.
 */
bool
transparent_is_harmless(KeyedRead *read)
{
	const SourceFacts *facts = facts_of(read);
	const Demand *demand = &read->demand;
	bool skips_keys = read->key_count > Max(demand->row_limit, 1);

	/* The plain statement fetches no TOASTed value of a row that it drops. */
	if (!covers(skips_keys || demand->is_filtered ? NULL : demand->returned,
				facts->unbounded))
	{
		if (facts->has_toast)
			return false;
		read->flags |= SCAN_OMITS_LARGE;
	}
	if (!isinf(read->key_count) && read->key_count > MAX_KEYS_OF_ONE_ROW)
		return false;
	if (read->key_count > FEW_KEYS)
		read->flags |= SCAN_KEY_LIST;
	if (!facts->has_one_row)
	{
		read->flags |= SCAN_MANY_ROWS;
		return many_rows_are_harmless(read, facts);
	}
	if (read->key_count > FEW_KEYS && (skips_keys || demand->is_filtered))
		return false;

	/* To load a table's row is one probe of its unique index. */
	if (!read->reader->definition->analysis.runs_code)
		return true;
	if (work_of_load(read->reader).drops_duplicates)
		read->flags |= demand->row_limit <= 1 ? SCAN_HITS_ONLY : SCAN_READS_ON;
	if (skips_keys || conditions_save_work(read) || load_repeats_work(read) ||
		!load_matches_plan(read, facts))
		read->flags |= SCAN_HITS_ONLY;
	return true;
}
