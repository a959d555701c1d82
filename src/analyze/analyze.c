/*
 * analyze.c
 *		Finds everything that a source's results depend on.
 *
 * There are three steps, of which only an exact cache needs the last two:
 *
 * 1. A recursive walk visits all that the source reads or calls (walker.h).
 * 2. keymap.c works out which rows of each table can affect one key's result.
 * 3. dependencies.c turns that into what each table's trigger must watch.
 *
 * A source that cannot be cached is no error here.  The first reason is
 * recorded, for cache_create() to raise and for lookups to report.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "utils/builtins.h"

#include "analyze/analyze.h"
#include "analyze/dependencies.h"
#include "analyze/keymap.h"
#include "analyze/operators.h"
#include "analyze/relations.h"
#include "analyze/typeio.h"
#include "analyze/types.h"
#include "analyze/walker.h"

/* Refuse a key that has lost a column, or that cannot be hashed. */
static void
examine_key(Walker *walker)
{
	/* Lookups raise this error, so it comes before any other. */
	if (source_has_dropped_key(&walker->result->source))
	{
		walker->result->refusal.message = NULL;
		walker_refuse(walker, ERRCODE_UNDEFINED_COLUMN,
					  "Call cache_create() with a new key, or cache_drop().",
					  "a column of its key has been dropped");
	}
	for (int part = 0; part < walker->result->source.key_count; part++)
	{
		const KeyColumn *key = &walker->result->source.keys[part];

		walker_fingerprint(walker, key->attno);
		if (key->attno != InvalidAttrNumber && !key->is_hashable)
			walker_refuse(walker, ERRCODE_DATATYPE_MISMATCH,
						  "Choose another key, or cache a view that casts "
						  "the column to a type such as text.",
						  "key column \"%s\" of type %s cannot be hashed",
						  key->name, format_type_be(key->declared_type));
	}
}

/*
 * If the source compares or prints an anonymous record, assume that it does so
 * with every type that might be a field.
 */
static void
examine_record_fields(Walker *walker)
{
	ListCell *cell;

	foreach(cell, walker->compares_records ? walker->field_types : NIL)
		operators_visit_type(walker, lfirst_oid(cell), (EffectiveRoles){0});
	foreach(cell, walker->prints_records ? walker->field_types : NIL)
		typeio_visit_output(walker, lfirst_oid(cell));
}

/* Visit the source's relation, and the comparisons that a lookup adds. */
static void
walk_source(Walker *walker, FromItem *item)
{
	const Source *source = &walker->result->source;

	relations_visit(walker, item, source->relid, true,
					bms_make_singleton(-FirstLowInvalidHeapAttributeNumber),
					(EffectiveRoles){0});
	for (int part = 0; part < source->key_count; part++)
		operators_visit_type(walker, source->keys[part].declared_type,
							 (EffectiveRoles){0});
	examine_record_fields(walker);
	Assert(walker->open_views == NIL && walker->open_functions == NIL);
}

/*
 * Fill in a zeroed Analysis, in the current memory context.  Runs no user code
 * (invariant 14), and takes AccessShareLock on all that the source reads.
 *
 * Each relation is listed in the result before it is looked at, so that the
 * caller's invalidation callback can recognize it while we are still running.
 */
void
analyze_source(Analysis *analysis, Source source)
{
	Walker walker = {.result = analysis};
	FromItem *item = palloc0(sizeof(FromItem));
	ListCell *cell;

	Assert(IsTransactionState());
	Assert(analysis->relations == NIL);
	analysis->source = source;
	analysis->relations = list_make1_oid(source.relid);
	analysis->fingerprint = source.definition_hash;

	if (!source_is_cacheable_kind(source.relkind))
	{
		walker_refuse(
			&walker, ERRCODE_WRONG_OBJECT_TYPE,
			"Cache a table, view, materialized view or foreign table.",
			"it is not a table or a view");
		return;
	}
	analysis->row_traits =
		walker_type_traits(&walker, source.row_desc->tdtypeid);
	analysis->row_header = type_row_header(source.row_desc);
	examine_key(&walker);
	foreach(cell, source.options->vary_by_names)
		walker_add_setting(&walker, lfirst(cell));
	walk_source(&walker, item);

	if (source.options->is_exact && !analysis->refusal.message)
	{
		keymap_solve(analysis, item, walker.levels, walker.table_items);
		dependencies_derive(analysis);
	}
}
