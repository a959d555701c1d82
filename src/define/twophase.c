/*
 * twophase.c
 *		Remembering which caches a prepared transaction has changed.
 *
 * Their jobs can start, or their registry slots be released, only once the
 * outcome is known.  Any session may finish the transaction, even after a
 * restart.  Locks survive that, so each such cache is marked by a lock that
 * nobody waits for.  One more, with an invalid OID, says that there are any.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_seclabel.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "define/twophase.h"

static LOCKTAG
tag_of(Oid relid)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, SecLabelRelationId, relid, 0);
	return tag;
}

/* Call before PREPARE TRANSACTION. */
void
twophase_mark(Oid relid)
{
	LOCKTAG any = tag_of(InvalidOid);
	LOCKTAG own = tag_of(relid);

	Assert(IsTransactionState());

	(void) LockAcquire(&any, RowExclusiveLock, false, false);
	(void) LockAcquire(&own, RowExclusiveLock, false, false);
}

bool
twophase_is_marked(Oid relid)
{
	LOCKTAG tag = tag_of(relid);
	int holders;

	(void) GetLockConflicts(&tag, ShareLock, &holders);
	return holders > 0;
}

/* The OIDs of the sources that this database's transactions have marked. */
List *
twophase_list_marked(void)
{
	LockData *locks =
		twophase_is_marked(InvalidOid) ? GetLockStatusData() : NULL;
	List *relids = NIL;

	for (int i = 0; locks && i < locks->nelements; i++)
	{
		const LOCKTAG *held = &locks->locks[i].locktag;
		Oid relid = held->locktag_field3;
		LOCKTAG mark = tag_of(relid);

		if (OidIsValid(relid) && memcmp(held, &mark, sizeof(mark)) == 0)
			relids = lappend_oid(relids, relid);
	}
	return relids;
}
