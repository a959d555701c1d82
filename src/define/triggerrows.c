/*
 * triggerrows.c
 *		Our triggers, as rows of pg_trigger: finding, naming and writing them.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "analyze/watch.h"
#include "define/triggerrows.h"
#include "util/catalogchanges.h"
#include "util/compat.h"
#include "util/extension.h"
#include "util/runas.h"

#define EVENTS (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE)

/* pg_trigger counts arguments in 16 bits, and CREATE TRIGGER does not check. */
#define MAX_WATCHES (PG_INT16_MAX / WATCH_ARGUMENTS)

/* A suffix of a trigger's name has fewer digits than this. */
#define SUFFIX_DIGITS 8

typedef struct KnownTable
{
	Oid relid; /* hash key */
	List *triggers;
} KnownTable;

/* Returns NULL if it is not one of ours, or would miss some writes. */
static TriggerRow *
read_trigger(HeapTuple tuple, TupleDesc desc, Oid function)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);
	TriggerRow *trigger;
	List *arguments = NIL;
	char *next;
	bool isnull;

	if (form->tgfoid != function ||
		form->tgtype != (TRIGGER_TYPE_ROW | TRIGGER_TYPE_AFTER | EVENTS) ||
		OidIsValid(form->tgconstraint) || form->tgattr.dim1 > 0 ||
		!heap_attisnull(tuple, Anum_pg_trigger_tgqual, desc))
		return NULL;

	next = VARDATA(DatumGetByteaPCopy(
		heap_getattr(tuple, Anum_pg_trigger_tgargs, desc, &isnull)));
	for (int i = 0; i < form->tgnargs - form->tgnargs % WATCH_ARGUMENTS;
		 i++, next += strlen(next) + 1)
		arguments = lappend(arguments, next);

	trigger = palloc(sizeof(TriggerRow));
	*trigger = (TriggerRow){form->oid,
							form->tgrelid,
							pstrdup(NameStr(form->tgname)),
							form->tgenabled,
							OidIsValid(form->tgparentid),
							arguments};
	return trigger;
}

/* Our triggers with this value in the oid, tgrelid or tgfoid column. */
List *
triggerrows_find(AttrNumber column, Oid value)
{
	Oid function = extension_trigger_function();
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	List *triggers = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	Assert(column == Anum_pg_trigger_oid || column == Anum_pg_trigger_tgrelid ||
		   column == Anum_pg_trigger_tgfoid);

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(value));
	scan = systable_beginscan(catalog,
							  column == Anum_pg_trigger_oid ?
								  TriggerOidIndexId :
								  TriggerRelidNameIndexId,
							  column != Anum_pg_trigger_tgfoid, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		TriggerRow *trigger =
			read_trigger(tuple, RelationGetDescr(catalog), function);

		if (trigger)
			triggers = lappend(triggers, trigger);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return triggers;
}

List *
triggerrows_on(Oid relid)
{
	return triggerrows_find(Anum_pg_trigger_tgrelid, relid);
}

/*
 * Thousands of caches may share a trigger, and each checks it.  So what has
 * been read is kept until the next invalidation.
 */
static List *
known_triggers(Oid relid)
{
	static MemoryContext context;
	static HTAB *tables;
	static uint64 known_at;
	KnownTable *table;

	AcceptInvalidationMessages();
	if (!context)
		context = AllocSetContextCreate(CacheMemoryContext,
										"cachethru known triggers",
										ALLOCSET_SMALL_SIZES);
	if (known_at != catalog_changes->all)
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = sizeof(KnownTable),
						   .hcxt = context};

		MemoryContextReset(context);
		tables = hash_create("cachethru known triggers", 16, &control,
							 HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		known_at = catalog_changes->all;
	}
	if (!(table = hash_search(tables, &relid, HASH_FIND, NULL)))
	{
		MemoryContext caller = MemoryContextSwitchTo(context);
		List *triggers = triggerrows_on(relid);

		MemoryContextSwitchTo(caller);
		table = hash_search(tables, &relid, HASH_ENTER, NULL);
		table->triggers = triggers;
	}
	return table->triggers;
}

/* A table's triggers, with one cache's arguments only, and with no names. */
List *
triggerrows_for_cache(Oid relid, const char *cache_name)
{
	List *triggers = NIL;
	ListCell *cell;

	foreach(cell, known_triggers(relid))
	{
		const TriggerRow *known = lfirst(cell);
		TriggerRow *trigger = palloc(sizeof(TriggerRow));

		*trigger = (TriggerRow){known->oid,		relid,			 NULL,
								known->enabled, known->is_clone, NIL};
		for (int i = 0; i < list_length(known->arguments); i += WATCH_ARGUMENTS)
		{
			if (strcmp(list_nth(known->arguments, i), cache_name) != 0)
				continue;
			for (int j = i; j < i + WATCH_ARGUMENTS; j++)
				trigger->arguments = lappend(
					trigger->arguments, pstrdup(list_nth(known->arguments, j)));
		}
		triggers = lappend(triggers, trigger);
	}
	return triggers;
}

List *
triggerrows_watches(const TriggerRow *trigger)
{
	int count = list_length(trigger->arguments);
	char **arguments = palloc(sizeof(char *) * count);

	for (int i = 0; i < count; i++)
		arguments[i] = list_nth(trigger->arguments, i);
	return watches_from_arguments(arguments, count);
}

/*
 * The table's own trigger, as opposed to one cloned from its parent.  If it has
 * none, the result has an invalid OID.
 */
TriggerRow *
triggerrows_own(Oid relid)
{
	TriggerRow *trigger;
	ListCell *cell;

	foreach(cell, triggerrows_on(relid))
	{
		trigger = lfirst(cell);
		if (!trigger->is_clone)
			return trigger;
	}
	trigger = palloc0(sizeof(TriggerRow));
	trigger->relid = relid;
	return trigger;
}

/*
 * The numeric suffixes in use among the trigger names that begin with the stem.
 * The stem itself counts as 1.
 */
static Bitmapset *
taken_suffixes(const char *stem)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);

	/* A suffix may take the place of the stem's end. */
	Size length =
		Min(strlen(stem), NAMEDATALEN - SUFFIX_DIGITS - MAX_MULTIBYTE_CHAR_LEN);
	Bitmapset *taken = NULL;
	HeapTuple tuple;

	while ((tuple = systable_getnext(scan)) != NULL)
	{
		const char *name =
			NameStr(((Form_pg_trigger) GETSTRUCT(tuple))->tgname);
		const char *suffix;

		if (strncmp(name, stem, length) != 0)
			continue;
		suffix = strrchr(name, '_') + 1;
		if (strcmp(name, stem) == 0)
			taken = bms_add_member(taken, 1);
		if (strlen(suffix) < SUFFIX_DIGITS && strtol(suffix, NULL, 10) > 1)
			taken = bms_add_member(taken, (int) strtol(suffix, NULL, 10));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return taken;
}

/*
 * Choose a name that is unique in the database, or ATTACH PARTITION could fail.
 */
char *
triggerrows_choose_name(Oid relid)
{
	char *stem = makeObjectName(EXTENSION_NAME, get_rel_name(relid), NULL);
	Bitmapset *taken = taken_suffixes(stem);
	int suffix = 1;

	while (bms_is_member(suffix, taken))
		suffix++;
	return suffix == 1 ? stem :
						 makeObjectName(EXTENSION_NAME, get_rel_name(relid),
										psprintf("%d", suffix));
}

static List *
argument_nodes(const TriggerRow *trigger)
{
	List *nodes = NIL;
	ListCell *cell;

	if (list_length(trigger->arguments) > MAX_WATCHES * WATCH_ARGUMENTS)
		ereport(
			ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			 errmsg("too many exact caches read table \"%s\"",
					get_rel_name(trigger->relid)),
			 errdetail(
				 "Its trigger has room for %d, and a cache counts once for each way in which it reads the table.",
				 MAX_WATCHES),
			 errhint(
				 "Use one cache with the tenant in its key, or consistency => 'ttl'.")));
	foreach(cell, trigger->arguments)
		nodes = lappend(nodes, makeString(lfirst(cell)));
	return nodes;
}

/*
 * Create, replace or, with no arguments, drop.  The caller has checked the
 * privileges: doing this in SQL would take the owner of every partition.
 */
void
triggerrows_write(const TriggerRow *trigger)
{
	CreateTrigStmt *statement = makeNode(CreateTrigStmt);
	ObjectAddress address;
	ObjectAddress extension;
	SavedRole caller;

	Assert(list_length(trigger->arguments) % WATCH_ARGUMENTS == 0);
	Assert(trigger->arguments != NIL || OidIsValid(trigger->oid));

	if (trigger->arguments == NIL)
	{
		ObjectAddressSet(address, TriggerRelationId, trigger->oid);
		performDeletion(&address, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		return;
	}

	/* The arguments must have been read under this lock (invariant 10). */
	Assert(compat_holds_lock(trigger->relid, ShareRowExclusiveLock));

	statement->replace = OidIsValid(trigger->oid);
	statement->trigname = statement->replace ?
							  trigger->name :
							  triggerrows_choose_name(trigger->relid);
	statement->args = argument_nodes(trigger);
	statement->row = true;
	statement->timing = TRIGGER_TYPE_AFTER;
	statement->events = EVENTS;

	caller = runas_begin(BOOTSTRAP_SUPERUSERID, 0);
	address = CreateTriggerFiringOn(statement, NULL, trigger->relid, InvalidOid,
									InvalidOid, InvalidOid,
									extension_trigger_function(), InvalidOid,
									NULL, false, false, trigger->enabled);
	runas_end(caller);

	/* So that DROP EXTENSION needs no CASCADE. */
	ObjectAddressSet(extension, ExtensionRelationId, extension_oid());
	recordDependencyOn(&address, &extension, DEPENDENCY_AUTO_EXTENSION);
	CommandCounterIncrement();
}
