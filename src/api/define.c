/*
 * define.c
 *		cache_create and cache_drop.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "analyze/analyze.h"
#include "analyze/watch.h"
#include "api/arguments.h"
#include "define/cachenames.h"
#include "define/cleanups.h"
#include "define/repair.h"
#include "define/triggers.h"
#include "util/compat.h"

COMPAT_SQL_FUNCTION(cachethru_create);
COMPAT_SQL_FUNCTION(cachethru_drop);

#define BLOOM_ARGUMENT 9

/*
 * Lock the source, which the caller must own.  The lock excludes DDL and other
 * calls of these functions, but neither readers nor writers.
 */
static Oid
lock_own_source(FunctionCallInfo fcinfo, const char *function)
{
	Oid relid = arguments_relation(fcinfo);

	PreventCommandIfReadOnly(function);
	arguments_require_owner(relid);
	LockRelationOid(relid, ShareUpdateExclusiveLock);
	arguments_require_owner(arguments_relation(fcinfo));
	return relid;
}

/* Fills in the key's columns in the index's order, and returns how many. */
static int
primary_key(Relation source, AttrNumber *attnos)
{
	Oid constraint;
	Form_pg_index index;
	int count;

	/* RelationGetPrimaryKeyIndex() would miss a deferrable key. */
	if (!get_primary_key_attnos(RelationGetRelid(source), true, &constraint))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("\"%s\" has no primary key",
					RelationGetRelationName(source)),
			 errhint("Name the key's columns, as in key => 'user_id', or pass "
					 "key => '' to cache the whole result as one entry.")));

	index = (Form_pg_index) GETSTRUCT(SearchSysCacheCopy1(
		INDEXRELID, ObjectIdGetDatum(get_constraint_index(constraint))));
	count = Min(index->indnkeyatts, MAX_KEY_COLUMNS);
	memcpy(attnos, index->indkey.values, sizeof(AttrNumber) * count);
	return count;
}

/* As the key option takes them, in double quotes where they need those. */
static char *
column_names(Relation source)
{
	TupleDesc desc = RelationGetDescr(source);
	List *names = NIL;

	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attisdropped)
			names = lappend(names, NameStr(TupleDescAttr(desc, i)->attname));
	}
	return join_names(names);
}

static int
named_key(Relation source, char *text, AttrNumber *attnos)
{
	Bitmapset *seen = NULL;
	List *names;
	int count = 0;
	ListCell *cell;

	if (!SplitIdentifierString(text, ',', &names))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid list of key columns"),
						errhint("Separate column names with commas, and put "
								"double quotes around any that need them.")));
	if (list_length(names) > MAX_KEY_COLUMNS)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("a key cannot have more than %d columns",
							   MAX_KEY_COLUMNS),
						errhint("Cache a view that combines them.")));

	foreach(cell, names)
	{
		const char *name = lfirst(cell);
		int attno = attnameAttNum(source, name, false);

		if (attno == InvalidAttrNumber)
			ereport(ERROR,
					(errcode(ERRCODE_UNDEFINED_COLUMN),
					 errmsg("column \"%s\" of relation \"%s\" does not exist",
							name, RelationGetRelationName(source)),
					 errhint("Its columns are: %s.", column_names(source))));
		if (bms_is_member(attno, seen))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("column \"%s\" is in the key twice", name),
							errhint("Name each column once.")));
		seen = bms_add_member(seen, attno);
		attnos[count++] = (AttrNumber) attno;
	}
	return count;
}

static Label *
label_from_arguments(FunctionCallInfo fcinfo, Oid relid, const Label *old)
{
	Relation source = relation_open(relid, NoLock);
	AttrNumber attnos[MAX_KEY_COLUMNS] = {0};
	int key_count = 0;
	Label *label;

	Assert(compat_holds_lock(relid, ShareUpdateExclusiveLock));

	/* For any other kind of relation, the analysis has the better message. */
	if (source_is_cacheable_kind(source->rd_rel->relkind))
		key_count = PG_ARGISNULL(1) ?
						primary_key(source, attnos) :
						named_key(source, text_to_cstring(PG_GETARG_TEXT_PP(1)),
								  attnos);
	relation_close(source, NoLock);

	label =
		label_make(relid, options_to_json(old ? old->options.name :
												cachenames_choose(relid),
										  key_count, NULL, &fcinfo->args[2]));
	memcpy(label->key_attnos, attnos, sizeof(attnos));
	if (!PG_ARGISNULL(BLOOM_ARGUMENT) && PG_GETARG_BOOL(BLOOM_ARGUMENT) &&
		!label->options.bloom)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid value for cache option \"bloom\""),
				 errhint("A Bloom filter needs an exact cache with a key, on a "
						 "table. Other caches keep negative entries.")));
	if (label->options.admit_after > cachethru_k)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid value for cache option \"admit_after\""),
				 errhint("It cannot exceed cachethru.k, which is %d.",
						 cachethru_k)));
	return label;
}

static void
give_notices(const Analysis *analysis)
{
	List *secured = NIL;
	ListCell *cell;

	foreach(cell, analysis->relation_uses)
	{
		RelationUse *use = lfirst(cell);

		if (use->has_row_security)
			secured = list_append_unique_oid(secured, use->relid);
	}
	foreach(cell, secured)
		ereport(NOTICE,
				(errmsg("lookups to which the row security of \"%s\" applies "
						"will bypass the cache",
						get_rel_name(lfirst_oid(cell)))));

	foreach(cell, analysis->dependencies)
	{
		Dependency *dependency = lfirst(cell);

		if (dependency->scope == SCOPE_ALL)
			ereport(
				NOTICE,
				(errmsg("a change to \"%s\" will drop all entries of the "
						"cache on \"%s\" (scope all)",
						get_rel_name(dependency->relid), analysis->source.name),
				 analysis->source.key_count == 0 ?
					 0 :
					 errhint(
						 "That is harmless if it seldom changes. Otherwise join it by equality, on columns of one type, "
						 "and keep LIMIT and windows within one key.")));
	}
}

static char *
describe_key(const Label *label)
{
	StringInfo text = makeStringInfo();

	for (int i = 0; i < label->options.key_count; i++)
	{
		const char *name =
			label->key_attnos[i] == InvalidAttrNumber ?
				NULL :
				get_attname(label->relid, label->key_attnos[i], true);

		appendStringInfo(text, "%s%s", i > 0 ? ", " : "",
						 name ? quote_identifier(name) : "a dropped column");
	}
	return text->data;
}

/* Report a new key or consistency, since they change what callers get. */
static void
notice_redefinition(const Label *old, const Label *new, bool names_key)
{
	if (strcmp(describe_key(old), describe_key(new)) != 0)
		ereport(
			NOTICE,
			(errmsg("the key of the cache on \"%s\" changes from (%s) to (%s)",
					get_rel_name(new->relid), describe_key(old),
					describe_key(new)),
			 names_key ?
				 0 :
				 errhint(
					 "Without the key option, cache_create() takes the primary key.")));
	if (old->options.is_exact != new->options.is_exact)
		ereport(
			NOTICE,
			(errmsg(
				"the consistency of the cache on \"%s\" changes from %s to %s",
				get_rel_name(new->relid), old->options.consistency,
				new->options.consistency)));
}

Datum
cachethru_create(PG_FUNCTION_ARGS)
{
	Analysis analysis = {0};
	Label *label;
	Label *old;
	Oid relid;

	if (!segment_attached)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cachethru is not preloaded"),
						errhint("Add cachethru to shared_preload_libraries and "
								"restart the server.")));
	relid = lock_own_source(fcinfo, "cache_create()");
	old = label_read(relid);
	label = label_from_arguments(fcinfo, relid, old);
	analyze_source(&analysis, label_source(label));
	analysis_require_cacheable(&analysis);
	if (analysis.uses_any_name && analysis.reads_search_path)
		label->json =
			options_to_json(label->options.name, label->options.key_count,
							namespace_search_path, &fcinfo->args[2]);

	/*
	 * A slot that exists already may belong to a cache that this transaction
	 * dropped.  A rollback brings that cache back, so it must not release the
	 * slot.
	 */
	if (old)
		cleanups_schedule(CLEANUP_EMPTY_ON_COMMIT,
						  source_id_of_relation(relid));
	else if (registry_find(source_id_of_relation(relid)).generation == 0)
		cleanups_schedule(CLEANUP_RELEASE_ON_ABORT,
						  source_id_of_relation(relid));
	if (registry_claim(source_id_of_relation(relid)).generation == 0)
		ereport(ERROR, (errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
						errmsg("this server has room for only %d caches",
							   registry_capacity()),
						errhint("Raise cachethru.memory, or drop a cache.")));

	label_write(label);
	cleanups_start_jobs(label);
	triggers_revise(
		triggers_plan(&analysis, GetUserId(), true, CurrentMemoryContext),
		true);
	if (old)
	{
		repair_prune_later(label->options.name);
		notice_redefinition(old, label, !PG_ARGISNULL(1));
	}
	give_notices(&analysis);
	PG_RETURN_VOID();
}

Datum
cachethru_drop(PG_FUNCTION_ARGS)
{
	Oid relid = lock_own_source(fcinfo, "cache_drop()");
	bool if_exists = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1);
	Label *label = label_read(relid);

	if (!label && !if_exists)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("relation \"%s\" has no cache", get_rel_name(relid)),
				 errhint("Pass if_exists => true to allow that.")));
	if (!label)
	{
		ereport(NOTICE, (errmsg("relation \"%s\" has no cache, skipping",
								get_rel_name(relid))));
		PG_RETURN_VOID();
	}
	label_remove(relid);

	/* A restored copy may have the same name, and must keep its watches. */
	if (cachenames_count(label->options.name) > 0)
		repair_prune_later(label->options.name);
	else
		triggers_prune(list_make1(triggers_prune_request(
						   label->options.name, NULL, CurrentMemoryContext)),
					   true);
	cleanups_schedule(CLEANUP_RELEASE_ON_COMMIT, source_id_of_relation(relid));
	PG_RETURN_VOID();
}
