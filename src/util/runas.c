/*
 * runas.c
 *		Acting as another role for a while.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "util/runas.h"

/* Returns InvalidOid if there is no such relation. */
Oid
relation_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return tuple ? ((Form_pg_class) GETSTRUCT(tuple))->relowner : InvalidOid;
}

/*
 * An invalid role keeps the current one.  Changes to settings are undone later.
 */
SavedRole
runas_begin(Oid role, int security)
{
	SavedRole previous = {.settings_level = NewGUCNestLevel()};

	GetUserIdAndSecContext(&previous.role, &previous.security);
	if (OidIsValid(role))
		SetUserIdAndSecContext(role, previous.security | security |
										 SECURITY_LOCAL_USERID_CHANGE);
	return previous;
}

void
runas_end(SavedRole previous)
{
	AtEOXact_GUC(false, previous.settings_level);
	SetUserIdAndSecContext(previous.role, previous.security);
}
