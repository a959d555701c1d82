/*
 * triggers.c
 *		The one trigger on each table, which all its caches share.
 *
 * It is an ordinary trigger, so that dumps keep it and partitions inherit it,
 * and is enabled ALWAYS, so that logical replication fires it.  Changing it
 * waits for the table's writers, so none of them goes unnoted.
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
	List *arguments; /* of the watches that it needs */
	bool may_narrow; /* so that its other watches go */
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

/* Says why some write would go unnoted, or returns NULL if none would. */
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
 * Whoever migrates a table may bring its watches up to date.  But an expression
 * can be slow, and the view's owner may have put in one that was refused.
 */
static bool
caller_vouches_for(const Dependency *dependency)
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
 * May this analysis take watches away?  Not if a stranger's search_path decided
 * which tables the source's functions read.
 */
bool
triggers_may_narrow(const Analysis *analysis)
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
	if (!triggers_may_narrow(analysis) && !explain_gap(dependency, cache_name))
		return false;

	if (present == NIL || !caller_vouches_for(dependency))
		require_privileges(dependency->relid, role);
	return true;
}

/*
 * What it takes for every table that the cache reads to watch for it, on behalf
 * of a role.  The result is for triggers_revise(), and outlives the analysis.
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
							   triggers_may_narrow(analysis)};
		revisions = lappend(revisions, revision);
		MemoryContextSwitchTo(caller);
	}
	return revisions;
}

/* Append the watch that starts at this place among the arguments. */
static List *
append_watch(List *result, List *arguments, int start)
{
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

		/* Under a repeated name, there is no telling whose watch is whose. */
		if (cachenames_count(key.cache_name) >
			(revision && revision->may_narrow ? 1 : 0))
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
		!revision->may_narrow || cachenames_count(revision->cache_name) > 1;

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

/* Only if this is_requested, by cache_create(), is a disabled trigger enabled.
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

	/* Read the triggers again once nobody else can change them. */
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

/* With no analysis, the cache is gone.  The result outlives the analysis. */
Retirement *
triggers_retirement(const char *cache_name, const Analysis *in_use,
					MemoryContext results)
{
	MemoryContext caller = MemoryContextSwitchTo(results);
	Retirement *retirement = palloc0(sizeof(Retirement));
	ListCell *cell;

	retirement->cache_name = pstrdup(cache_name);
	foreach(cell, in_use ? in_use->dependencies : NIL)
	{
		const Dependency *dependency = lfirst(cell);

		if (dependency->watches != NIL)
			retirement->kept_tables =
				lappend_oid(retirement->kept_tables, dependency->relid);
	}
	MemoryContextSwitchTo(caller);
	return retirement;
}

static int
compare_retirements(const ListCell *a, const ListCell *b)
{
	return strcmp(((Retirement *) lfirst(a))->cache_name,
				  ((Retirement *) lfirst(b))->cache_name);
}

/* The revisions that take the retired watches off a trigger, sorted. */
static List *
plan_removals(const TriggerRow *trigger, List *retirements)
{
	List *revisions = NIL;

	for (int i = 0; i < list_length(trigger->arguments); i += WATCH_ARGUMENTS)
	{
		Retirement key = {.cache_name = list_nth(trigger->arguments, i)};
		const Retirement *retirement =
			search_list(retirements, &key, compare_retirements);
		Revision *revision;

		if (!retirement ||
			list_member_oid(retirement->kept_tables, trigger->relid))
			continue;
		revision = palloc(sizeof(Revision));
		*revision = (Revision){trigger->relid, key.cache_name, NIL, true};
		revisions = lappend(revisions, revision);
	}
	list_sort(revisions, compare_revisions);
	return revisions;
}

static void
remove_watches(Oid relid, List *retirements)
{
	TriggerRow *trigger = triggerrows_own(relid);

	trigger->arguments =
		kept_arguments(trigger, plan_removals(trigger, retirements));
	if (OidIsValid(trigger->oid))
		triggerrows_write(trigger);
}

/*
 * Take caches' watches off the tables that they no longer read.  Without
 * keep_trying, a busy table keeps them, which only costs its writers a little.
 */
void
triggers_prune(List *retirements, bool keep_trying)
{
	List *tables = NIL;
	List *locks = NIL;
	ListCell *cell;

	if (retirements == NIL)
		return;
	list_sort(retirements, compare_retirements);
	foreach(cell, triggerrows_find(Anum_pg_trigger_tgfoid,
								   extension_trigger_function()))
	{
		TriggerRow *trigger = lfirst(cell);
		List *removals =
			trigger->is_clone ? NIL : plan_removals(trigger, retirements);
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
		remove_watches(lfirst_oid(cell), retirements);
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
 * A dump creates some views late, by replacing them, and following that may
 * have installed a trigger that the dump is now about to create.
 */
void
triggers_make_way(const CreateTrigStmt *statement)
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

/* The statement needs neither the partitions' owners nor their schemas. */
static void
rename_trigger(const TriggerRow *trigger)
{
	RenameStmt *rename = makeNode(RenameStmt);
	SavedRole caller;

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
