/*
 * extension.c
 *		Finding the extension's own SQL objects.
 *
 * The library is loaded in every database, also in those without the extension,
 * where anyone might create a schema and a function with our names.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "catalog/extension.h"

/* These two return InvalidOid if this database does not have the extension. */
Oid
extension_oid(void)
{
	return get_extension_oid(EXTENSION_NAME, true);
}

Oid
extension_function(const char *name, const Oid *types, int count)
{
	Oid function = GetSysCacheOid3(
		PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
		PointerGetDatum(buildoidvector(types, count)),
		ObjectIdGetDatum(get_namespace_oid(INTERNAL_SCHEMA, true)));
	Oid owner = OidIsValid(function) ?
					getExtensionOfObject(ProcedureRelationId, function) :
					InvalidOid;

	return OidIsValid(owner) && owner == extension_oid() ? function :
														   InvalidOid;
}
