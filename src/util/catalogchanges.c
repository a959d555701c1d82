/*
 * catalogchanges.c
 *		Listening for PostgreSQL's invalidation messages.
 *
 * A process has room for only 10 relcache callbacks and 64 syscache callbacks,
 * for all its extensions together.  So this file registers each once, and the
 * other modules listen here.
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/syscache.h"

#include "util/catalogchanges.h"
#include "util/unpromised.h"
#include "util/xactstate.h"

#define MAX_LISTENERS 4

/*
 * Catalogs that can change a result or its JSON without invalidating any
 * relation.  pg_type is not among them, since every temporary table changes it.
 */
static const int object_caches[] = {
	ENUMOID, FOREIGNSERVEROID, NAMESPACEOID, OPEROID, PROCOID, USERMAPPINGOID,
};

static const int role_caches[] = {AUTHOID, AUTHMEMROLEMEM};

static CatalogChanges counts = {.all = 1};
const CatalogChanges *const catalog_changes = &counts;

/* For each kind, ended by NULL. */
static ChangeListener listeners[CHANGE_OF_ROLE + 1][MAX_LISTENERS + 1];

void
catalogchanges_listen(ChangeKind kind, ChangeListener listener)
{
	int count = 0;

	while (listeners[kind][count])
		count++;
	if (count == MAX_LISTENERS)
		elog(ERROR, "too many listeners for catalog changes");
	listeners[kind][count] = listener;
}

static void
count_change(bool may_be_own_ddl)
{
	counts.all++;
	xactstate_note_catalog_change(may_be_own_ddl);
}

static void
tell(ChangeKind kind, Oid relid)
{
	for (ChangeListener *listener = listeners[kind]; *listener; listener++)
		(*listener)(relid);
}

/* Our own DDL on a relation is known by its lock. */
static void
relation_changed(Datum arg, Oid relid)
{
	count_change(false);
	tell(CHANGE_OF_RELATION, relid);
}

static void
object_changed(Datum arg, int cache, uint32 hash)
{
	count_change(true);
	tell(CHANGE_OF_OBJECT, InvalidOid);

	if (cache == NAMESPACEOID)
		unpromised_forget_text_search_config();
}

static void
role_changed(Datum arg, int cache, uint32 hash)
{
	count_change(true);
	counts.of_roles++;
	tell(CHANGE_OF_ROLE, InvalidOid);
}

/* Its owner is the one member of pg_database_owner. */
static void
database_changed(Datum arg, int cache, uint32 hash)
{
	count_change(false);
	counts.of_roles++;
}

static void
type_changed(Datum arg, int cache, uint32 hash)
{
	count_change(false);
	counts.of_types++;
}

void
catalogchanges_init(void)
{
	CacheRegisterRelcacheCallback(relation_changed, 0);
	CacheRegisterSyscacheCallback(TYPEOID, type_changed, 0);
	CacheRegisterSyscacheCallback(DATABASEOID, database_changed, 0);
	for (Size i = 0; i < lengthof(object_caches); i++)
		CacheRegisterSyscacheCallback(object_caches[i], object_changed, 0);
	for (Size i = 0; i < lengthof(role_caches); i++)
		CacheRegisterSyscacheCallback(role_caches[i], role_changed, 0);
}

static bool
is_among(int cache, const int *caches, Size count)
{
	for (Size i = 0; i < count; i++)
	{
		if (caches[i] == cache)
			return true;
	}
	return false;
}

bool
catalogchanges_is_object_cache(int cache)
{
	return is_among(cache, object_caches, lengthof(object_caches));
}

bool
catalogchanges_is_role_cache(int cache)
{
	return is_among(cache, role_caches, lengthof(role_caches));
}
