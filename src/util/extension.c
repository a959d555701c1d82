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

#include "util/catalogchanges.h"
#include "util/extension.h"

/* This and extension_function() return InvalidOid if it is not installed. */
Oid
extension_oid(void)
{
	return get_extension_oid(EXTENSION_NAME, true);
}

static pg_noinline Oid
find_function(const OwnFunction *function)
{
	Oid found = GetSysCacheOid3(
		PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(function->name),
		PointerGetDatum(
			buildoidvector(function->argument_types, function->argument_count)),
		ObjectIdGetDatum(get_namespace_oid(INTERNAL_SCHEMA, true)));
	Oid owner = OidIsValid(found) ?
					getExtensionOfObject(ProcedureRelationId, found) :
					InvalidOid;

	return OidIsValid(owner) && owner == extension_oid() ? found : InvalidOid;
}

Oid
extension_function(OwnFunction *function)
{
	uint64 changes = catalog_changes->all;

	if (unlikely(function->found_at != changes))
	{
		function->oid = find_function(function);
		function->found_at = changes;
	}
	return function->oid;
}

/* Returns InvalidOid if this database does not have the extension. */
Oid
extension_trigger_function(void)
{
	static OwnFunction function = {.name = TRIGGER_FUNCTION};

	return extension_function(&function);
}
