/*
 * cachenames.c
 *		Finding caches by name.
 *
 * pg_seclabel has no index on what a label says, so a backend that needs one
 * builds its own.  Every change to a label invalidates its relation, and only
 * those relations' labels are read again.
 *
 * Names are chosen unique, but an edited dump can repeat one.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/seclabel.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "define/cachenames.h"
#include "define/label.h"
#include "invalidate/words.h"
#include "util/catalogchanges.h"
#include "util/compat.h"

/* After this many invalidations between two uses, all labels are read again. */
#define MAX_STALE 1024

/* The sources whose caches have one name, which is known by its name_hash(). */
typedef struct NameEntry
{
	uint64 hash; /* hash key */
	List *sources;
} NameEntry;

typedef struct SourceEntry
{
	Oid relid; /* hash key */
	NameEntry *name;
} SourceEntry;

static MemoryContext index_context;
static HTAB *names;
static HTAB *sources;

static bool is_complete;
static bool is_updating; /* stays set after an error */
static Oid stale[MAX_STALE];
static int stale_count;

static void
relation_changed(Oid relid)
{
	if (!OidIsValid(relid) || stale_count == MAX_STALE)
		is_complete = false;
	else if (is_complete)
		stale[stale_count++] = relid;
}

static void
add_source(const Label *label)
{
	MemoryContext caller = MemoryContextSwitchTo(index_context);
	uint64 hash = name_hash(label->options.name);
	SourceEntry *source = hash_search(sources, &label->relid, HASH_ENTER, NULL);
	bool found;

	source->name = hash_search(names, &hash, HASH_ENTER, &found);
	source->name->sources =
		lappend_oid(found ? source->name->sources : NIL, label->relid);
	MemoryContextSwitchTo(caller);
}

static void
read_again(Oid relid)
{
	Label *label = label_read(relid);
	SourceEntry *source = hash_search(sources, &relid, HASH_FIND, NULL);

	Assert(is_updating);

	if (source)
	{
		NameEntry *name = source->name;

		name->sources = list_delete_oid(name->sources, relid);
		if (name->sources == NIL)
			hash_search(names, &name->hash, HASH_REMOVE, NULL);
		hash_search(sources, &relid, HASH_REMOVE, NULL);
	}
	if (label)
		add_source(label);
}

static HTAB *
create_table(Size key_size, Size entry_size)
{
	HASHCTL control = {
		.keysize = key_size, .entrysize = entry_size, .hcxt = index_context};

	return hash_create("cachethru names", 64, &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static void
read_all(void)
{
	ListCell *cell;

	if (!index_context)
		index_context = AllocSetContextCreate(
			CacheMemoryContext, "cachethru names", ALLOCSET_SMALL_SIZES);
	MemoryContextReset(index_context);
	names = create_table(sizeof(uint64), sizeof(NameEntry));
	sources = create_table(sizeof(Oid), sizeof(SourceEntry));

	/* Set first, so that an invalidation during the scan is not lost. */
	is_complete = true;
	stale_count = 0;
	foreach(cell, label_read_all())
		add_source(lfirst(cell));
}

static void
update_index(void)
{
	MemoryContext work = AllocSetContextCreate(
		CurrentMemoryContext, "cachethru labels", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(work);

	is_complete &= !is_updating;
	is_updating = true;
	while (!is_complete || stale_count > 0)
	{
		CHECK_FOR_INTERRUPTS();
		if (is_complete)
			read_again(stale[--stale_count]);
		else
			read_all();
		MemoryContextReset(work);
	}
	is_updating = false;
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(work);
}

/* The result lasts until the next call. */
static List *
find_sources(const char *name)
{
	uint64 hash = name_hash(name);
	NameEntry *named;

	Assert(IsTransactionState());

	AcceptInvalidationMessages();
	if (!is_complete || is_updating || stale_count > 0)
		update_index();
	named = hash_search(names, &hash, HASH_FIND, NULL);
	return named ? named->sources : NIL;
}

/* The OIDs of the relations whose caches have this name. */
List *
cachenames_sources(const char *name)
{
	return list_copy(find_sources(name));
}

int
cachenames_count(const char *name)
{
	return list_length(find_sources(name));
}

/* A name that reads well in a dump.  It stays when the source is renamed. */
char *
cachenames_choose(Oid relid)
{
	char *stem = psprintf("%s.%s", get_namespace_name(get_rel_namespace(relid)),
						  get_rel_name(relid));
	char *name = stem;

	for (int suffix = 2; cachenames_count(name) > 0; suffix++)
		name = psprintf("%s %d", stem, suffix);
	return name;
}

/*
 * Called for SECURITY LABEL, which is how a dump restores a definition.  Caches
 * with one name share their stamp words, and so their invalidations.
 */
static void
check_label(const ObjectAddress *object, const char *text)
{
	const char *name = label_check(object, text);
	ListCell *cell;

	foreach(cell, name && !superuser() ? cachenames_sources(name) : NIL)
	{
		if (!compat_owns_relation(lfirst_oid(cell), GetUserId()))
			ereport(ERROR,
					(errcode(ERRCODE_DUPLICATE_OBJECT),
					 errmsg("another role's cache is named \"%s\"", name),
					 errhint("Define caches with cache_create().")));
	}
	CacheInvalidateRelcacheByRelid(object->objectId);
}

void
cachenames_init(void)
{
	register_label_provider(LABEL_PROVIDER, check_label);
	catalogchanges_listen(CHANGE_OF_RELATION, relation_changed);
}
