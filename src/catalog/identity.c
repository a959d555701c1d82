/*
 * identity.c
 *		Acting as another role for a while.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "catalog/identity.h"

/* Returns InvalidOid if there is no such relation. */
Oid
identity_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	return tuple ? ((Form_pg_class) GETSTRUCT(tuple))->relowner : InvalidOid;
}

/* An invalid role keeps the current one.  Changes to settings are undone later.
 */
Identity
identity_assume(Oid role, int security)
{
	Identity previous = {.settings_level = NewGUCNestLevel()};

	GetUserIdAndSecContext(&previous.role, &previous.security);
	if (OidIsValid(role))
		SetUserIdAndSecContext(role, previous.security | security |
										 SECURITY_LOCAL_USERID_CHANGE);
	return previous;
}

/*
 * For analyzing a source on behalf of someone who is not reading it, and may
 * have no access to the schemas that its functions name.
 */
Identity
identity_assume_owner(Oid relid)
{
	return identity_assume(identity_owner(relid),
						   SECURITY_RESTRICTED_OPERATION);
}

void
identity_restore(Identity previous)
{
	AtEOXact_GUC(false, previous.settings_level);
	SetUserIdAndSecContext(previous.role, previous.security);
}
