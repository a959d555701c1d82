/*
 * triggers.c
 *		The one trigger on each table, which all its caches share.
 *
 * It is an ordinary trigger, so that dumps keep it and partitions inherit it,
 * and is enabled ALWAYS, so that logical replication fires it.  Changing it
 * waits for the table's writers, so none of them goes unnoted (invariant 10).
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "analyze/rowkey.h"
#include "analyze/watch.h"
#include "define/cachenames.h"
#include "define/tablelocks.h"
#include "define/triggerrows.h"
#include "define/triggers.h"
#include "util/compat.h"
#include "util/extension.h"
#include "util/runas.h"

/* What one cache needs changed in one table's trigger. */
typedef struct Revision
{
	Oid relid;
	char *cache_name;
	List *arguments;	 /* of the watches that it needs */
	bool removes_others; /* the cache's other watches are removed */
} Revision;

static char *
explain_gap(const Dependency *dependency, const char *cache_name)
{
	ListCell *leaf;
	ListCell *cell;

	foreach(leaf, dependency->leaves)
	{
		List *present = NIL;
		List *firing = NIL;

		foreach(cell, triggerrows_for_cache(lfirst_oid(leaf), cache_name))
		{
			TriggerRow *trigger = lfirst(cell);
			List *watches = triggerrows_watches(trigger);

			present = list_concat(present, watches);
			if (trigger->enabled == TRIGGER_FIRES_ALWAYS)
				firing = list_concat(firing, watches);
		}
		foreach(cell, dependency->watches)
		{
			if (watches_cover(firing, lfirst(cell)))
				continue;
			return psprintf(watches_cover(present, lfirst(cell)) ?
								"the trigger on \"%s\" is not enabled always" :
								"the trigger on \"%s\" is missing or out of "
								"date; call cache_create() again",
							get_rel_name(lfirst_oid(leaf)));
		}
	}
	return NULL;
}

/* Says why some write would go unnoted, or returns NULL (invariant 9). */
char *
triggers_explain_gap(const Analysis *analysis)
{
	char *gap = NULL;

	for (int i = 0; !gap && i < list_length(analysis->dependencies); i++)
		gap = explain_gap(list_nth(analysis->dependencies, i),
						  analysis->source.options->name);
	return gap;
}

static bool
may_watch(Oid relid, Oid role)
{
	return pg_class_aclmask(relid, role, ACL_SELECT | ACL_TRIGGER,
							ACLMASK_ALL) == (ACL_SELECT | ACL_TRIGGER);
}

static void
require_privileges(Oid relid, Oid role)
{
	if (!may_watch(relid, role))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied for table %s", get_rel_name(relid)),
				 errhint("An exact cache needs the SELECT and TRIGGER "
						 "privileges on every table beneath it.")));
}

/*
 * May the current user's privileges stand in for those of the cache's owner?
 * Whoever alters a table may bring its watches up to date.  That excludes key
 * expressions: they slow the table's writers, and the view's owner may have
 * added one without the privilege to install it.
 */
static bool
caller_may_update(const Dependency *dependency)
{
	ListCell *cell;

	foreach(cell, dependency->watches)
	{
		if (rowkey_has_expression(((Watch *) lfirst(cell))->key_terms))
			return false;
	}
	return may_watch(dependency->relid, GetUserId());
}

/*
 * May this analysis remove watches?  Not if the search_path of someone other
 * than the owner decided which tables the source's functions read.
 */
bool
triggers_may_remove_watches(const Analysis *analysis)
{
	return !analysis->uses_any_name ||
		   compat_owns_relation(analysis->source.relid, GetUserId());
}

/* The cache's arguments in the trigger that the table does not inherit. */
static List *
own_arguments(Oid relid, const char *cache_name)
{
	ListCell *cell;

	foreach(cell, triggerrows_for_cache(relid, cache_name))
	{
		if (!((TriggerRow *) lfirst(cell))->is_clone)
			return ((TriggerRow *) lfirst(cell))->arguments;
	}
	return NIL;
}

static bool
are_same_strings(List *these, List *those)
{
	ListCell *a;
	ListCell *b;

	forboth(a, these, b, those)
	{
		if (strcmp(lfirst(a), lfirst(b)) != 0)
			return false;
	}
	return list_length(these) == list_length(those);
}

/* Raises an error if the trigger must change, and the role may not do that. */
static bool
needs_revision(const Analysis *analysis, const Dependency *dependency, Oid role,
			   bool is_requested)
{
	const char *cache_name = analysis->source.options->name;
	List *present;

	if (dependency->watches == NIL)
		return false;
	if (is_requested)
		require_privileges(dependency->relid, role);
	present = own_arguments(dependency->relid, cache_name);
	if (are_same_strings(present, watches_to_arguments(dependency->watches)) &&
		!(is_requested && explain_gap(dependency, cache_name)))
		return false;
	if (!triggers_may_remove_watches(analysis) &&
		!explain_gap(dependency, cache_name))
		return false;

	if (present == NIL || !caller_may_update(dependency))
		require_privileges(dependency->relid, role);
	return true;
}

/*
 * List the trigger changes that the cache needs, checking the role's
 * privileges.  is_requested means that cache_create() was called.  The list is
 * for triggers_revise(), and is allocated in "results".
 */
List *
triggers_plan(const Analysis *analysis, Oid role, bool is_requested,
			  MemoryContext results)
{
	List *revisions = NIL;
	ListCell *cell;

	foreach(cell, analysis->dependencies)
	{
		Dependency *dependency = lfirst(cell);
		MemoryContext caller;
		Revision *revision;

		if (!needs_revision(analysis, dependency, role, is_requested))
			continue;
		caller = MemoryContextSwitchTo(results);
		revision = palloc(sizeof(Revision));
		*revision = (Revision){dependency->relid,
							   pstrdup(analysis->source.options->name),
							   watches_to_arguments(dependency->watches),
							   triggers_may_remove_watches(analysis)};
		revisions = lappend(revisions, revision);
		MemoryContextSwitchTo(caller);
	}
	return revisions;
}

/* Append the watch that starts at this place among the arguments. */
static List *
append_watch(List *result, List *arguments, int start)
{
	Assert(start % WATCH_ARGUMENTS == 0);

	for (int i = start; i < start + WATCH_ARGUMENTS; i++)
		result = lappend(result, list_nth(arguments, i));
	return result;
}

static int
compare_revisions(const ListCell *a, const ListCell *b)
{
	const Revision *first = lfirst(a);
	const Revision *second = lfirst(b);

	if (first->relid != second->relid)
		return first->relid < second->relid ? -1 : 1;
	return strcmp(first->cache_name, second->cache_name);
}

/* Search a sorted list.  Returns NULL if nothing compares equal to the key. */
static void *
search_list(List *list, void *key, list_sort_comparator compare)
{
	ListCell wanted = {.ptr_value = key};
	ListCell *found =
		list == NIL ? NULL :
					  bsearch(&wanted, list_head(list), list_length(list),
							  sizeof(ListCell),
							  (int (*)(const void *, const void *)) compare);

	return found ? lfirst(found) : NULL;
}

/* A trigger's watches, less those that are replaced or whose cache is gone. */
static List *
kept_arguments(const TriggerRow *trigger, List *revisions)
{
	List *kept = NIL;

	for (int i = 0; i < list_length(trigger->arguments); i += WATCH_ARGUMENTS)
	{
		Revision key = {.relid = trigger->relid,
						.cache_name = list_nth(trigger->arguments, i)};
		const Revision *revision =
			search_list(revisions, &key, compare_revisions);

		/*
		 * If two caches have one name, a watch may belong to either, so it
		 * stays.
		 */
		if (cachenames_count(key.cache_name) >
			(revision && revision->removes_others ? 1 : 0))
			kept = append_watch(kept, trigger->arguments, i);
	}
	return kept;
}

static bool
has_watch(List *arguments, List *watch)
{
	for (int i = 0; i < list_length(arguments); i += WATCH_ARGUMENTS)
	{
		if (strcmp(list_nth(arguments, i), linitial(watch)) == 0 &&
			are_same_strings(append_watch(NIL, arguments, i), watch))
			return true;
	}
	return false;
}

static void
add_watches(TriggerRow *trigger, const Revision *revision)
{
	bool has_others =
		!revision->removes_others || cachenames_count(revision->cache_name) > 1;

	for (int i = 0; i < list_length(revision->arguments); i += WATCH_ARGUMENTS)
	{
		List *watch = append_watch(NIL, revision->arguments, i);

		if (!has_others || !has_watch(trigger->arguments, watch))
			trigger->arguments = list_concat(trigger->arguments, watch);
	}
}

static inline Oid
table_of(List *revisions, int position)
{
	return position >= 0 && position < list_length(revisions) ?
			   ((Revision *) list_nth(revisions, position))->relid :
			   InvalidOid;
}

/*
 * Apply the result of triggers_plan().  A disabled trigger is enabled only if
 * is_requested, that is, for cache_create().
 */
void
triggers_revise(List *revisions, bool is_requested)
{
	List *locks = NIL;

	list_sort(revisions, compare_revisions);
	for (int i = 0; i < list_length(revisions); i++)
	{
		if (table_of(revisions, i) != table_of(revisions, i - 1))
			locks = tablelocks_add_table(locks, table_of(revisions, i),
										 ShareRowExclusiveLock);
	}

	/* Wait for the writers (invariant 10), then read the triggers again. */
	tablelocks_acquire(locks, true);
	for (int i = 0; i < list_length(revisions);)
	{
		TriggerRow *trigger = triggerrows_own(table_of(revisions, i));

		trigger->arguments = kept_arguments(trigger, revisions);
		while (table_of(revisions, i) == trigger->relid)
			add_watches(trigger, list_nth(revisions, i++));
		if (is_requested || trigger->enabled != TRIGGER_DISABLED)
			trigger->enabled = TRIGGER_FIRES_ALWAYS;
		triggerrows_write(trigger);
	}
}

/*
 * Make a request for triggers_prune(), allocated in "results".  in_use is NULL
 * if the cache is gone.
 */
PruneRequest *
triggers_prune_request(const char *cache_name, const Analysis *in_use,
					   MemoryContext results)
{
	MemoryContext caller = MemoryContextSwitchTo(results);
	PruneRequest *request = palloc0(sizeof(PruneRequest));
	ListCell *cell;

	request->cache_name = pstrdup(cache_name);
	foreach(cell, in_use ? in_use->dependencies : NIL)
	{
		const Dependency *dependency = lfirst(cell);

		if (dependency->watches != NIL)
			request->kept_tables =
				lappend_oid(request->kept_tables, dependency->relid);
	}
	MemoryContextSwitchTo(caller);
	return request;
}

static int
compare_requests(const ListCell *a, const ListCell *b)
{
	return strcmp(((PruneRequest *) lfirst(a))->cache_name,
				  ((PruneRequest *) lfirst(b))->cache_name);
}

/* The revisions that take the requested watches off a trigger, sorted. */
static List *
plan_removals(const TriggerRow *trigger, List *requests)
{
	List *revisions = NIL;

	for (int i = 0; i < list_length(trigger->arguments); i += WATCH_ARGUMENTS)
	{
		PruneRequest key = {.cache_name = list_nth(trigger->arguments, i)};
		const PruneRequest *request =
			search_list(requests, &key, compare_requests);
		Revision *revision;

		if (!request || list_member_oid(request->kept_tables, trigger->relid))
			continue;
		revision = palloc(sizeof(Revision));
		*revision = (Revision){trigger->relid, key.cache_name, NIL, true};
		revisions = lappend(revisions, revision);
	}
	list_sort(revisions, compare_revisions);
	return revisions;
}

static void
remove_watches(Oid relid, List *requests)
{
	TriggerRow *trigger = triggerrows_own(relid);

	Assert(compat_holds_lock(relid, ShareRowExclusiveLock));

	trigger->arguments =
		kept_arguments(trigger, plan_removals(trigger, requests));
	if (OidIsValid(trigger->oid))
		triggerrows_write(trigger);
}

/*
 * Take caches' watches off the tables that they no longer read.  Without
 * keep_trying, a busy table keeps them, which only costs its writers a little.
 */
void
triggers_prune(List *requests, bool keep_trying)
{
	List *tables = NIL;
	List *locks = NIL;
	ListCell *cell;

	if (requests == NIL)
		return;
	list_sort(requests, compare_requests);
	foreach(cell, triggerrows_find(Anum_pg_trigger_tgfoid,
								   extension_trigger_function()))
	{
		TriggerRow *trigger = lfirst(cell);
		List *removals =
			trigger->is_clone ? NIL : plan_removals(trigger, requests);
		List *own_locks;

		if (removals == NIL)
			continue;
		own_locks = tablelocks_add_table(NIL, trigger->relid,
										 kept_arguments(trigger, removals) ?
											 ShareRowExclusiveLock :
											 AccessExclusiveLock);
		if (keep_trying)
			locks = list_concat(locks, own_locks);
		else if (!tablelocks_acquire(own_locks, false))
			continue;
		tables = lappend_oid(tables, trigger->relid);
	}

	tablelocks_acquire(locks, true);
	foreach(cell, tables)
		remove_watches(lfirst_oid(cell), requests);
}

/* The names of the caches that a table's trigger serves, some perhaps twice. */
List *
triggers_cache_names(Oid relid)
{
	List *arguments = triggerrows_own(relid)->arguments;
	List *names = NIL;

	for (int i = 0; i < list_length(arguments); i += WATCH_ARGUMENTS)
		names = lappend(names, list_nth(arguments, i));
	return names;
}

/* ENABLE TRIGGER ALL, as fixtures and restores run it, takes ALWAYS away. */
void
triggers_restore_always(Oid oid)
{
	List *found = triggerrows_find(Anum_pg_trigger_oid, oid);
	TriggerRow *trigger = found ? linitial(found) : NULL;
	Relation table;

	if (!trigger || trigger->enabled != TRIGGER_FIRES_ON_ORIGIN)
		return;
	table = table_open(trigger->relid, ShareRowExclusiveLock);
	compat_enable_trigger(table, trigger->name, TRIGGER_FIRES_ALWAYS);
	table_close(table, NoLock);
	CommandCounterIncrement();
}

/*
 * The relation that a statement is about to change, or InvalidOid.  Whatever is
 * wrong with the name is for the statement itself to report.
 */
static Oid
find_target(const RangeVar *name)
{
	if (XactReadOnly || IsInParallelMode())
		return InvalidOid;
	if (!name->schemaname)
		return RelnameGetRelid(name->relname);
	return get_relname_relid(name->relname,
							 LookupNamespaceNoError(name->schemaname));
}

/* Unlike PostgreSQL's check, this does not fail if the table has just gone. */
static bool
caller_owns(Oid relid)
{
	Oid owner = relation_owner(relid);

	return OidIsValid(owner) && has_privs_of_role(GetUserId(), owner);
}

/*
 * Call before CREATE TRIGGER.  A dump creates some views late, by replacing
 * them, and repair.c may then have installed the trigger that the dump is about
 * to create.  If so, drop ours.
 */
void
triggers_prepare_create(const CreateTrigStmt *statement)
{
	Oid relid;
	TriggerRow *trigger;

	if (statement->replace || strcmp(NameListToString(statement->funcname),
									 INTERNAL_SCHEMA "." TRIGGER_FUNCTION) != 0)
		return;
	relid = find_target(statement->relation);
	trigger = triggerrows_own(relid);
	trigger->arguments = NIL;
	if (OidIsValid(trigger->oid) && caller_owns(relid))
		triggerrows_write(trigger);
}

/* The triggers on a table and its partitions whose names the parent has too. */
static List *
find_clashes(Oid parent, Oid table, LOCKMODE partition_lock)
{
	List *clashes = NIL;
	ListCell *cell;

	foreach(cell, find_all_inheritors(table, partition_lock, NULL))
	{
		TriggerRow *trigger = triggerrows_own(lfirst_oid(cell));

		if (OidIsValid(trigger->oid) &&
			OidIsValid(get_trigger_oid(parent, trigger->name, true)))
			clashes = lappend(clashes, trigger);
	}
	return clashes;
}

/*
 * As a superuser, since ATTACH PARTITION requires neither ownership of lower
 * partitions nor access to their schemas.
 */
static void
rename_trigger(const TriggerRow *trigger)
{
	RenameStmt *rename = makeNode(RenameStmt);
	SavedRole caller;

	Assert(compat_holds_lock(trigger->relid, AccessExclusiveLock));

	rename->renameType = OBJECT_TRIGGER;
	rename->relation =
		makeRangeVar(get_namespace_name(get_rel_namespace(trigger->relid)),
					 get_rel_name(trigger->relid), -1);
	rename->subname = trigger->name;
	rename->newname = triggerrows_choose_name(trigger->relid);
	caller = runas_begin(BOOTSTRAP_SUPERUSERID, 0);
	renametrig(rename);
	runas_end(caller);
	CommandCounterIncrement();
}

/*
 * A table that is restored beside its original repeats the trigger's name, and
 * then one could not be attached to the other.
 */
void
triggers_prepare_attach(const AlterTableStmt *statement)
{
	AlterTableCmd *command = linitial(statement->cmds);
	Oid parent;
	Oid table;
	ListCell *cell;

	if (command->subtype != AT_AttachPartition)
		return;
	parent = find_target(statement->relation);
	if (triggerrows_on(parent) == NIL)
		return;
	table = find_target(castNode(PartitionCmd, command->def)->name);
	if (!caller_owns(parent) || !caller_owns(table) ||
		find_clashes(parent, table, NoLock) == NIL)
		return;

	/* These are the command's own locks, in its order. */
	LockRelationOid(parent, ShareUpdateExclusiveLock);
	LockRelationOid(table, AccessExclusiveLock);
	foreach(cell, find_clashes(parent, table, AccessExclusiveLock))
		rename_trigger(lfirst(cell));
}
