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
 * Analyzing a source can run its owner's code: parsing a function's text checks
 * the domains in its literals.  Whoever is not reading the source anyway, such
 * as a superuser who lists the caches, must analyze it as its owner.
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
