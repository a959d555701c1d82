/*
 * repair.c
 *		Keeping definitions and triggers in step with users' DDL.
 *
 * Nothing here is needed for a right answer: a cache whose triggers do not
 * match what it reads bypasses (invariant 9).  This lets it resume with no
 * manual step.  So a failure here is a warning, and the DDL goes ahead.
 *
 * A statement repairs only its own changes.  One that runs inside another, as
 * in an event trigger, may be rolled back while the outer one's changes stay.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "analyze/analyze.h"
#include "define/cachenames.h"
#include "define/callers.h"
#include "define/cleanups.h"
#include "define/repair.h"
#include "define/triggers.h"
#include "util/compat.h"
#include "util/extension.h"
#include "util/runas.h"
#include "util/subxact.h"

/* How long an analysis that is probably needless waits for a lock. */
#define BRIEF_WAIT_MS 50

/* A catalog change that the object access hook reported. */
typedef struct NotedChange
{
	SubTransactionId subtransaction;
	uint64 number;
	Change change;
	Oid object;
} NotedChange;

/*
 * A cache that may have lost its source, or stopped reading a table.  Its
 * needless watches are removed at commit.
 */
typedef struct PendingPrune
{
	SubTransactionId subtransaction;
	char *cache_name; /* or else the label, as yet unparsed */
	char *json;

	/* If a view was dropped, what a new one needs to take over its cache. */
	Oid schema;
	char *view_name;
	Oid owner;
	char *key_names[MAX_KEY_COLUMNS];
	SubTransactionId adopted_in;
} PendingPrune;

/* The work for one statement. */
typedef struct Repair
{
	List *changes;
	List *sources;	  /* of the caches to check */
	int lock_timeout; /* for that; zero keeps the session's */
	List *revisions;  /* that their triggers need */
	List *revised;	  /* the sources that those are for */
} Repair;

/* The arguments and results of analyzing one cache again. */
typedef struct CacheCheck
{
	Oid relid;
	int *lock_timeout;
	MemoryContext results; /* holds the fields below */
	char *cache_name;
	List *revisions;
	PruneRequest *request;
} CacheCheck;

/* Both are in TopTransactionContext, with the latest last. */
static List *changes;
static List *pending;

static uint64 change_count;
static SubTransactionId last_adoption; /* no adopted_in is later */

void
repair_note_change(Change change, Oid object)
{
	MemoryContext caller;
	NotedChange *changed;

	Assert(IsTransactionState());

	if (change == CHANGE_RELATION && pending == NIL)
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	changed = palloc(sizeof(NotedChange));
	*changed = (NotedChange){GetCurrentSubTransactionId(), change_count++,
							 change, object};
	changes = lappend(changes, changed);
	MemoryContextSwitchTo(caller);
}

/* Call in TopTransactionContext. */
static PendingPrune *
add_pending(void)
{
	PendingPrune *item = palloc0(sizeof(PendingPrune));

	Assert(CurrentMemoryContext == TopTransactionContext);

	item->subtransaction = GetCurrentSubTransactionId();
	pending = lappend(pending, item);
	return item;
}

/* Dropping a trigger blocks even readers, so it is left until the commit. */
void
repair_prune_later(const char *cache_name)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	add_pending()->cache_name = pstrdup(cache_name);
	MemoryContextSwitchTo(caller);
}

static bool
is_view(Oid relid)
{
	char relkind = get_rel_relkind(relid);

	return relkind == RELKIND_VIEW || relkind == RELKIND_MATVIEW;
}

/* Call while the relation still exists. */
void
repair_note_drop(Oid relid)
{
	Label *label = label_read_unparsed(relid);
	MemoryContext caller;
	PendingPrune *item;

	if (!label)
		return;
	cleanups_schedule(CLEANUP_RELEASE_ON_COMMIT, source_id_of_relation(relid));

	caller = MemoryContextSwitchTo(TopTransactionContext);
	item = add_pending();
	item->json = pstrdup(label->json);
	if (is_view(relid))
	{
		item->schema = get_rel_namespace(relid);
		item->view_name = get_rel_name(relid);
		item->owner = relation_owner(relid);
		for (int i = 0; i < MAX_KEY_COLUMNS; i++)
		{
			if (label->key_attnos[i] != InvalidAttrNumber)
				item->key_names[i] =
					get_attname(relid, label->key_attnos[i], true);
		}
	}
	MemoryContextSwitchTo(caller);
}

/* The view of the same name and owner that was dropped last, if any. */
static PendingPrune *
find_predecessor(Oid view)
{
	Oid schema = get_rel_namespace(view);
	char *name = get_rel_name(view);
	Oid owner = relation_owner(view);

	for (int i = list_length(pending) - 1; i >= 0; i--)
	{
		PendingPrune *item = list_nth(pending, i);

		if (item->schema == schema && item->owner == owner &&
			item->adopted_in == InvalidSubTransactionId &&
			strcmp(item->view_name, name) == 0)
			return item;
	}
	return NULL;
}

/*
 * Give a new view the cache of the one that it replaces, and return whether
 * there was one.  Migration tools change a view by dropping it and creating it
 * again.
 */
static bool
adopt_cache(Oid relid)
{
	PendingPrune *item = is_view(relid) ? find_predecessor(relid) : NULL;
	Label *label = item ? label_make(relid, item->json) : NULL;

	if (!label || label_read(relid) ||
		cachenames_count(label->options.name) > 0)
		return false;
	for (int i = 0; i < label->options.key_count; i++)
	{
		if (item->key_names[i])
			label->key_attnos[i] =
				Max(get_attnum(relid, item->key_names[i]), 0);
	}
	label_write(label);
	item->adopted_in = GetCurrentSubTransactionId();
	last_adoption = Max(last_adoption, item->adopted_in);
	cleanups_schedule(CLEANUP_RELEASE_ON_ABORT, source_id_of_relation(relid));
	cleanups_start_jobs(label);
	return true;
}

/* Takes and returns lists of OIDs. */
static List *
caches_watching(List *tables)
{
	List *sources = NIL;
	ListCell *table;
	ListCell *name;

	foreach(table, tables)
	{
		foreach(name, triggers_cache_names(lfirst_oid(table)))
			sources = list_concat(sources, cachenames_sources(lfirst(name)));
	}
	return sources;
}

static List *
distinct_oids(List *oids)
{
	list_sort(oids, list_oid_cmp);
	list_deduplicate_oid(oids);
	return oids;
}

static List *
changed_objects(const Repair *repair, Change change)
{
	List *objects = NIL;
	ListCell *cell;

	foreach(cell, repair->changes)
	{
		if (((NotedChange *) lfirst(cell))->change == change)
			objects =
				lappend_oid(objects, ((NotedChange *) lfirst(cell))->object);
	}
	return distinct_oids(objects);
}

/*
 * Is a change likely enough to affect a trigger that we should wait for locks?
 * New columns and ALTER FUNCTION are common, and seldom do.
 */
static bool
may_change_triggers(const Repair *repair)
{
	ListCell *cell;

	foreach(cell, repair->changes)
	{
		const NotedChange *changed = lfirst(cell);

		if (changed->change == CHANGE_COLUMN ||
			changed->change == CHANGE_VIEW ||
			changed->change == CHANGE_FUNCTION ||
			(changed->change == CHANGE_RELATION && is_view(changed->object)))
			return true;
	}
	return false;
}

static bool
find_affected(void *argument)
{
	Repair *repair = argument;
	List *tables = list_concat(changed_objects(repair, CHANGE_COLUMN),
							   changed_objects(repair, CHANGE_NEW_COLUMN));
	List *functions =
		list_concat(changed_objects(repair, CHANGE_FUNCTION),
					changed_objects(repair, CHANGE_FUNCTION_PROPERTY));
	List *sources = list_concat(
		caches_watching(tables),
		callers_find_caches(changed_objects(repair, CHANGE_VIEW), functions));
	ListCell *cell;

	foreach(cell, changed_objects(repair, CHANGE_TRIGGER))
		triggers_restore_always(lfirst_oid(cell));
	foreach(cell, changed_objects(repair, CHANGE_RELATION))
	{
		if (adopt_cache(lfirst_oid(cell)))
			sources = lappend_oid(sources, lfirst_oid(cell));
	}
	repair->sources = distinct_oids(sources);
	repair->lock_timeout = may_change_triggers(repair) ? 0 : BRIEF_WAIT_MS;
	return true;
}

/*
 * Run a step in a subtransaction, and return its error, if any.  Its memory is
 * freed at once: one analysis can take a megabyte, and a statement may need
 * thousands.
 */
static ErrorData *
run_check(SubxactStep step, CacheCheck *check)
{
	MemoryContext work = AllocSetContextCreate(
		CurrentMemoryContext, "cachethru analysis", ALLOCSET_DEFAULT_SIZES);
	ErrorData *error;

	check->results = MemoryContextSwitchTo(work);
	error = subxact_try(step, check);
	MemoryContextSwitchTo(check->results);
	if (error)
	{
		const ErrorData *original = error;

		error = palloc0(sizeof(ErrorData));
		error->sqlerrcode = original->sqlerrcode;
		error->message = pstrdup(original->message);
		error->hint = original->hint ? pstrdup(original->hint) : NULL;
	}
	MemoryContextDelete(work);

	/* Do not wait again: the next caches may all read the same busy table. */
	if (error && *check->lock_timeout > 0)
		*check->lock_timeout = 1;
	return error;
}

static void
analyze_as_owner(Analysis *analysis, const CacheCheck *check)
{
	Label *label = label_require(check->relid);
	SavedRole caller = label_run_as_owner(label);

	if (*check->lock_timeout > 0)
		(void) set_config_option(
			"lock_timeout", psprintf("%d", *check->lock_timeout), PGC_USERSET,
			PGC_S_SESSION, GUC_ACTION_SAVE, true, ERROR, false);
	analyze_source(analysis, label_source(label));
	runas_end(caller);
}

/*
 * Returns false, which releases the analysis's locks, if no trigger is to
 * change.
 */
static bool
plan_revisions(void *argument)
{
	CacheCheck *check = argument;
	Analysis analysis = {0};

	analyze_as_owner(&analysis, check);
	analysis_require_cacheable(&analysis);
	check->revisions = triggers_plan(&analysis, relation_owner(check->relid),
									 false, check->results);
	check->cache_name =
		MemoryContextStrdup(check->results, analysis.source.options->name);
	return check->revisions != NIL;
}

static bool
apply_revisions(void *argument)
{
	triggers_revise(((Repair *) argument)->revisions, false);
	return true;
}

static void
warn_of_bypass(Oid relid, const ErrorData *error, bool is_certain)
{
	char *name = get_rel_name(relid);

	if (!name || !has_privs_of_role(GetUserId(), relation_owner(relid)))
		return;
	if (!is_certain)
		ereport(
			WARNING,
			(errcode(error->sqlerrcode),
			 errmsg(
				 "the cache on \"%s\" was not checked, because something that it reads is locked",
				 name),
			 errhint(
				 "If cache_definitions shows it as bypassed, call cache_create() again.")));
	else
		ereport(WARNING, (errcode(error->sqlerrcode),
						  errmsg("the cache on \"%s\" is bypassed", name),
						  errdetail_internal("%s", error->message),
						  error->hint ? errhint("%s", error->hint) : 0));
}

static void
check_cache(Repair *repair, Oid relid)
{
	CacheCheck check = {.relid = relid, .lock_timeout = &repair->lock_timeout};
	ErrorData *error = run_check(plan_revisions, &check);

	if (error)
	{
		warn_of_bypass(relid, error,
					   error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE);
		return;
	}
	repair_prune_later(check.cache_name);
	repair->revisions = list_concat(repair->revisions, check.revisions);
	if (check.revisions != NIL)
		repair->revised = lappend_oid(repair->revised, relid);
}

/* Each trigger is written once, however many caches share it. */
static void
repair_caches(Repair *repair)
{
	ErrorData *error = subxact_try(find_affected, repair);
	ListCell *cell;

	Assert(ActiveSnapshotSet());

	if (error)
		ereport(WARNING, (errcode(error->sqlerrcode),
						  errmsg("caches could not follow this change"),
						  errdetail_internal("%s", error->message),
						  errhint("Look for bypassed caches in "
								  "cache_definitions.")));
	foreach(cell, repair->sources)
		check_cache(repair, lfirst_oid(cell));
	if (repair->revisions != NIL &&
		(error = subxact_try(apply_revisions, repair)) != NULL)
	{
		foreach(cell, repair->revised)
			warn_of_bypass(lfirst_oid(cell), error, true);
	}
}

/* Returns what repair_after_statement() takes. */
uint64
repair_before_statement(void)
{
	return change_count;
}

static inline bool
has_changes_since(uint64 start)
{
	return changes != NIL && ((NotedChange *) llast(changes))->number >= start;
}

void
repair_after_statement(uint64 start, bool may_change_columns)
{
	Repair repair = {0};
	MemoryContext work;
	MemoryContext caller;

	Assert(start <= change_count);

	if (!has_changes_since(start) || IsInParallelMode())
		return;
	work = AllocSetContextCreate(CurrentMemoryContext, "cachethru repair",
								 ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(work);
	for (; has_changes_since(start); changes = list_delete_last(changes))
	{
		NotedChange *changed = llast(changes);

		if (changed->change != CHANGE_COLUMN || may_change_columns)
			repair.changes = lappend(repair.changes, changed);
	}

	CommandCounterIncrement();
	if (repair.changes != NIL && OidIsValid(extension_trigger_function()))
	{
		PushActiveSnapshot(GetTransactionSnapshot());
		repair_caches(&repair);
		PopActiveSnapshot();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
}

static bool
plan_prune(void *argument)
{
	CacheCheck *check = argument;
	Analysis analysis = {0};

	analyze_as_owner(&analysis, check);
	if (!analysis.refusal.message && triggers_may_remove_watches(&analysis))
		check->request = triggers_prune_request(analysis.source.options->name,
												&analysis, check->results);
	return false;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

static List *
pending_names(void)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, pending)
	{
		const PendingPrune *item = lfirst(cell);

		names = lappend(names, item->json ? options_from_json(item->json).name :
											item->cache_name);
	}
	list_sort(names, compare_names);
	return names;
}

static bool
prune_triggers(void *argument)
{
	List *requests = NIL;
	const char *previous = NULL;
	int lock_timeout = BRIEF_WAIT_MS;
	ListCell *cell;

	foreach(cell, pending_names())
	{
		const char *name = lfirst(cell);
		CacheCheck check = {.lock_timeout = &lock_timeout};
		List *sources;

		if (previous && strcmp(name, previous) == 0)
			continue;
		previous = name;
		sources = cachenames_sources(name);
		if (sources == NIL)
			check.request =
				triggers_prune_request(name, NULL, CurrentMemoryContext);
		else if (list_length(sources) == 1)
		{
			check.relid = linitial_oid(sources);
			(void) run_check(plan_prune, &check);
		}
		if (check.request)
			requests = lappend(requests, check.request);
	}
	triggers_prune(requests, false);
	return true;
}

void
repair_before_commit(void)
{
	Assert(IsTransactionState());

	/* The statement that loaded the library ran without the utility hook. */
	repair_after_statement(0, true);

	if (pending == NIL || !OidIsValid(extension_trigger_function()))
		return;
	PushActiveSnapshot(GetTransactionSnapshot());
	(void) subxact_try(prune_triggers, NULL);
	PopActiveSnapshot();
}

/* Forget what a subtransaction noted, or with an invalid id everything. */
void
repair_end_subtransaction(SubTransactionId since)
{
	ListCell *cell;

	while (changes != NIL &&
		   ((NotedChange *) llast(changes))->subtransaction >= since)
		changes = list_delete_last(changes);
	while (pending != NIL &&
		   ((PendingPrune *) llast(pending))->subtransaction >= since)
		pending = list_delete_last(pending);

	if (last_adoption < since)
		return;
	foreach(cell, pending)
	{
		PendingPrune *item = lfirst(cell);

		if (item->adopted_in >= since)
			item->adopted_in = InvalidSubTransactionId;
	}
	last_adoption = since;
}
