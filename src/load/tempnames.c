/*
 * tempnames.c
 *		A digest of the names of the session's temporary relations.
 *
 * They come first in search_path, so an opaque function may read one where
 * another session's load found a permanent table, or none.  Sessions therefore
 * share such entries only if they have the same temporary names.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_namespace.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "load/tempnames.h"
#include "shmem/hash.h"
#include "shmem/segment.h"
#include "util/catalogchanges.h"

/* pg_class has no index that starts with the schema, but pg_depend has. */
static uint64
digest_names_in(Oid schema)
{
	Relation depend = table_open(DependRelationId, AccessShareLock);
	uint64 digest = 0;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(NamespaceRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(schema));
	scan = systable_beginscan(depend, DependReferenceIndexId, true, NULL,
							  lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend form = (Form_pg_depend) GETSTRUCT(tuple);
		char *name = form->classid == RelationRelationId ?
						 get_rel_name(form->objid) :
						 NULL;

		/* A sum, since the order means nothing. */
		if (name)
			digest += hash_step_string(segment_seed, name);
	}
	systable_endscan(scan);
	table_close(depend, AccessShareLock);
	return digest;
}

/* Zero if there are none. */
pg_noinline uint64
tempnames_digest(void)
{
	static uint64 changes_seen = 0;
	static uint64 digest;
	uint64 changes = catalog_changes->all;
	Oid schema;
	Oid toast_schema;

	GetTempNamespaceState(&schema, &toast_schema);
	if (!OidIsValid(schema))
		return 0;
	if (changes_seen != changes)
	{
		digest = digest_names_in(schema);
		changes_seen = changes;
	}
	return digest;
}
