/*
 * analysis.c
 *		Everything that a source's results depend on.
 *
 * This file examines the source itself and keeps the findings.  relations.c,
 * queries.c and functions.c follow what it reads, keymap.c works out which
 * rows can affect a key, and dependencies.c what to watch.  A source that
 * cannot be cached is no error here: the first refusal is recorded, for
 * cache_create() to raise and lookups to report.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "analyze/analysis.h"
#include "analyze/dependencies.h"
#include "analyze/keymap.h"
#include "analyze/operators.h"
#include "analyze/relations.h"
#include "analyze/types.h"
#include "shmem/hash.h"

/* Names in a message are at most NAMEDATALEN each. */
#define MAX_MESSAGE_SIZE 1024

void
analysis_refuse(Analysis *analysis, int sqlstate, const char *hint,
				const char *format, ...)
{
	char message[MAX_MESSAGE_SIZE];
	va_list arguments;

	if (analysis->refusal.message)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	analysis->refusal = (Refusal){sqlstate, pstrdup(message), hint};
}

/* The source does something that can change its result with no write. */
void
analysis_needs_ttl(Analysis *analysis, const char *what, const char *culprit)
{
	analysis->reads_time_settings = true;
	analysis->input_count++;
	if (analysis->source.options->is_exact)
		analysis_refuse(analysis, ERRCODE_FEATURE_NOT_SUPPORTED,
						"Move that out of the source, or accept answers of a "
						"bounded age with consistency => 'ttl' and a ttl.",
						"it %s %s", what, culprit);
}

void
analysis_note_frozen(Analysis *analysis, Frozen frozen)
{
	analysis->frozen_in_bodies = Max(analysis->frozen_in_bodies, frozen);
}

void
analysis_fingerprint(Analysis *analysis, uint64 value)
{
	analysis->fingerprint = hash_step(analysis->fingerprint, value);
}

void
analysis_add_setting(Analysis *analysis, const char *name)
{
	/* A worker loads a shared entry as the owner, with the reader's values. */
	analysis->reads_role |= pg_strcasecmp(name, "search_path") == 0;
	analysis->settings =
		list_append_unique(analysis->settings, makeString(pstrdup(name)));
}

Dependency *
analysis_dependency(const Analysis *analysis, Oid relid)
{
	ListCell *cell;

	foreach(cell, analysis->dependencies)
	{
		if (((Dependency *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	}
	return NULL;
}

static void
examine_key(Analysis *analysis)
{
	/* Lookups raise this error, so it comes before any other. */
	if (source_has_dropped_key(&analysis->source))
	{
		analysis->refusal.message = NULL;
		analysis_refuse(analysis, ERRCODE_UNDEFINED_COLUMN,
						"Call cache_create() with a new key, or cache_drop().",
						"a column of its key has been dropped");
	}
	for (int part = 0; part < analysis->source.key_count; part++)
	{
		const KeyColumn *key = &analysis->source.keys[part];

		analysis_fingerprint(analysis, key->attno);
		if (key->attno != InvalidAttrNumber && !key->is_hashable)
			analysis_refuse(analysis, ERRCODE_DATATYPE_MISMATCH,
							"Choose another key, or cache a view that casts "
							"the column to a type such as text.",
							"key column \"%s\" of type %s cannot be hashed",
							key->name, format_type_be(key->declared_type));
	}
}

/* Nothing says what is in an anonymous record, so suspect every value. */
static void
examine_record_fields(Analysis *analysis)
{
	ListCell *cell;

	foreach(cell, analysis->compares_records ? analysis->field_types : NIL)
		operators_visit_type(analysis, lfirst_oid(cell), (Actor){0});
	foreach(cell, analysis->prints_records ? analysis->field_types : NIL)
		type_check_printing(analysis, lfirst_oid(cell));
}

/*
 * Fill in a zeroed Analysis.  Takes AccessShareLock on all that the source
 * reads, and lists each relation before it looks at it.
 */
void
analysis_run(Analysis *analysis, Source source)
{
	FromItem *item = palloc0(sizeof(FromItem));
	ListCell *cell;

	analysis->source = source;
	analysis->relations = list_make1_oid(source.relid);
	analysis->fingerprint = source.definition_hash;

	if (!source_is_cacheable_kind(analysis->source.relkind))
	{
		analysis_refuse(
			analysis, ERRCODE_WRONG_OBJECT_TYPE,
			"Cache a table, view, materialized view or foreign table.",
			"it is not a table or a view");
		return;
	}
	analysis->row_traits =
		type_traits(analysis, analysis->source.row_desc->tdtypeid);
	analysis->row_header = type_row_header(analysis->source.row_desc);
	examine_key(analysis);
	foreach(cell, source.options->vary_by_names)
		analysis_add_setting(analysis, lfirst(cell));

	relations_visit(analysis, item, source.relid, true,
					bms_make_singleton(-FirstLowInvalidHeapAttributeNumber),
					(Actor){0});
	for (int part = 0; part < analysis->source.key_count; part++)
		operators_visit_type(
			analysis, analysis->source.keys[part].declared_type, (Actor){0});
	examine_record_fields(analysis);

	if (source.options->is_exact && !analysis->refusal.message)
	{
		keymap_solve(analysis, item);
		dependencies_derive(analysis);
	}
}

void
analysis_require_cacheable(const Analysis *analysis)
{
	if (analysis->refusal.message)
		ereport(ERROR, (errcode(analysis->refusal.sqlstate),
						errmsg("cannot cache \"%s\": %s", analysis->source.name,
							   analysis->refusal.message),
						errhint("%s", analysis->refusal.hint)));
}
