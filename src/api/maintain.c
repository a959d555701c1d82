/*
 * maintain.c
 *		cache_invalidate, cache_warm, cache_verify and cache_stats_reset.
 */
#include "postgres.h"

#include "funcapi.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"

#include "api/arguments.h"
#include "define/cleanups.h"
#include "invalidate/notes.h"
#include "load/answer.h"
#include "lookup/verify.h"
#include "lookup/warm.h"

COMPAT_SQL_FUNCTION(cachethru_invalidate);
COMPAT_SQL_FUNCTION(cachethru_warm);
COMPAT_SQL_FUNCTION(cachethru_verify);
COMPAT_SQL_FUNCTION(cachethru_stats_reset);

static void
require_writer(Oid relid)
{
	Oid role = GetUserId();

	if (!compat_owns_relation(relid, role) &&
		pg_class_aclcheck(relid, role,
						  ACL_INSERT | ACL_UPDATE | ACL_DELETE |
							  ACL_TRUNCATE) != ACLCHECK_OK &&
		pg_attribute_aclcheck_all(relid, role, ACL_INSERT | ACL_UPDATE,
								  ACLMASK_ANY) != ACLCHECK_OK)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to invalidate the cache on "
							   "\"%s\"",
							   get_rel_name(relid)),
						errhint("That is for its owner, and for roles that may "
								"write to it.")));
}

/* It stamps as a write does, and so takes effect when it commits. */
Datum
cachethru_invalidate(PG_FUNCTION_ARGS)
{
	Oid relid = arguments_relation(fcinfo);
	const Definition *definition;
	Reader *reader;
	Lookup lookup;
	Notes *notes;

	PreventCommandDuringRecovery("cache_invalidate()");
	require_writer(relid);
	reader_lock(relid);
	reader = reader_open(relid);
	definition = reader->definition;
	if (PG_NARGS() > 1)
		arguments_key(fcinfo, reader, &lookup);
	if (!segment_attached ||
		(PG_NARGS() > 1 && lookup.kind == KEY_MATCHES_NOTHING))
		PG_RETURN_VOID();

	/* Only a transaction with an xid stamps its notes. */
	(void) GetTopTransactionId();
	notes = notes_for(definition->name_hash);
	if (PG_NARGS() > 1 && lookup.kind == KEY_ORDINARY &&
		!definition->analysis.refusal.message)
	{
		key_hash(definition, &lookup);
		notes_add(notes, key_word(&definition->key_words[0], lookup.hashes));
	}
	else
	{
		notes_add_whole(notes);
		cleanups_schedule(CLEANUP_EMPTY_ON_COMMIT,
						  source_id_of_relation(relid));
	}
	cleanups_schedule(CLEANUP_TIME_INVALIDATION, source_id_of_relation(relid));
	if (options_keep_loaded(definition->options))
		cleanups_schedule(CLEANUP_START_REFRESH, source_id_of_relation(relid));
	xactstate_note_invalidation();
	PG_RETURN_VOID();
}

Datum
cachethru_warm(PG_FUNCTION_ARGS)
{
	Oid relid = arguments_relation(fcinfo);
	Reader *reader;
	Elements keys;

	arguments_require_owner(relid);
	reader_lock(relid);
	if (PG_NARGS() == 1)
		PG_RETURN_INT64(warm_all(relid));
	reader = reader_open(relid);
	keys = arguments_key_array(fcinfo, reader);
	PG_RETURN_INT64(warm_keys(
		relid, arguments_next_keys(&keys, reader, keys.count), keys.count));
}

typedef struct Report
{
	const Analysis *analysis;
	ReturnSetInfo *result;
} Report;

static Datum
key_to_text(const Analysis *analysis, const Datum *values)
{
	StringInfo text = makeStringInfo();

	for (int part = 0; part < analysis->source.key_count; part++)
	{
		Oid output;
		bool is_varlena;

		getTypeOutputInfo(analysis->source.keys[part].type.type, &output,
						  &is_varlena);
		appendStringInfo(text, "%s%s", part > 0 ? ", " : "",
						 OidOutputFunctionCall(output, values[part]));
	}
	return CStringGetTextDatum(text->data);
}

static void
report_difference(const Lookup *cached, const Answer *actual, void *argument)
{
	const Report *report = argument;
	Datum values[] = {key_to_text(report->analysis, cached->values),
					  PointerGetDatum(answer_all_json(&cached->answer)),
					  PointerGetDatum(answer_all_json(actual))};
	bool nulls[] = {false, values[1] == 0, values[2] == 0};

	tuplestore_putvalues(report->result->setResult, report->result->setDesc,
						 values, nulls);
}

Datum
cachethru_verify(PG_FUNCTION_ARGS)
{
	Oid relid = arguments_relation(fcinfo);
	Reader *reader;
	Report report;

	arguments_require_owner(relid);
	InitMaterializedSRF(fcinfo, 0);
	reader_lock(relid);
	reader = reader_open(relid);
	report = (Report){&reader->definition->analysis,
					  (ReturnSetInfo *) fcinfo->resultinfo};
	verify_entries(reader, report_difference, &report);
	return (Datum) 0;
}

/* With no argument, resets all the caches that the caller owns. */
Datum
cachethru_stats_reset(PG_FUNCTION_ARGS)
{
	List *labels;
	ListCell *cell;

	if (PG_NARGS() == 0)
		labels = label_read_all();
	else
	{
		arguments_require_owner(arguments_relation(fcinfo));
		labels = list_make1(label_require(PG_GETARG_OID(0)));
	}
	if (!segment_attached)
		PG_RETURN_VOID();

	pendingcounts_flush();
	foreach(cell, labels)
	{
		Oid relid = ((Label *) lfirst(cell))->relid;
		CacheSlot cache = registry_find(source_id_of_relation(relid));

		if (cache.generation != 0 && compat_owns_relation(relid, GetUserId()))
			registry_reset(cache.number);
	}
	PG_RETURN_VOID();
}
