/*
 * privileges.c
 *		May the caller see all that the source returns?
 *
 * These are the checks of the plain query.  One that fails makes the lookup
 * run that query, which then raises PostgreSQL's own error or applies the
 * row security policies.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "lookup/privileges.h"
#include "util/compat.h"

static inline Oid
role_or_caller(Oid role)
{
	return OidIsValid(role) ? role : GetUserId();
}

static bool
may_select(const RelationUse *use)
{
	Oid role = role_or_caller(use->role);
	int member = -1;

	if (pg_class_aclcheck(use->relid, role, ACL_SELECT) == ACLCHECK_OK)
		return true;
	if (pg_attribute_aclcheck_all(use->relid, role, ACL_SELECT, ACLMASK_ANY) !=
		ACLCHECK_OK)
		return false;

	while ((member = bms_next_member(use->columns, member)) >= 0)
	{
		AttrNumber attno =
			(AttrNumber) (member + FirstLowInvalidHeapAttributeNumber);
		AclResult result =
			attno == InvalidAttrNumber ?
				pg_attribute_aclcheck_all(use->relid, role, ACL_SELECT,
										  ACLMASK_ALL) :
				pg_attribute_aclcheck(use->relid, attno, role, ACL_SELECT);

		if (result != ACLCHECK_OK)
			return false;
	}
	return true;
}

static bool
has_privileges(const Analysis *analysis)
{
	AclResult usage =
		compat_schema_aclcheck(analysis->source.schema, GetUserId(), ACL_USAGE);
	ListCell *cell;

	/* Only parsing checks this one, and our query may be parsed already. */
	if (usage != ACLCHECK_OK)
		aclcheck_error(usage, OBJECT_SCHEMA,
					   get_namespace_name(analysis->source.schema));

	foreach(cell, analysis->relation_uses)
	{
		if (!may_select(lfirst(cell)))
			return false;
	}
	foreach(cell, analysis->function_uses)
	{
		const FunctionUse *use = lfirst(cell);

		if (compat_function_aclcheck(use->function, role_or_caller(use->role),
									 ACL_EXECUTE) != ACLCHECK_OK)
			return false;
	}
	return true;
}

/* Returns NULL if the caller may, and otherwise says why not. */
const char *
privileges_explain(Reader *reader)
{
	const Analysis *analysis = &reader->definition->analysis;
	uint64 changes = catalog_changes->all;
	ListCell *cell;

	/* Its relations may be gone, in which case it is about to be replaced. */
	if (!reader->definition->is_valid)
		return "the source has changed";

	if (reader->checked_role != GetUserId() ||
		reader->checked_changes != changes)
	{
		reader->has_privileges = has_privileges(analysis);
		reader->checked_role = GetUserId();
		reader->checked_changes = changes;
	}
	if (!reader->has_privileges)
		return "the caller lacks a privilege that the source may need";

	foreach(cell, analysis->relation_uses)
	{
		const RelationUse *use = lfirst(cell);

		if (use->has_row_security &&
			check_enable_rls(use->relid, use->role, true) == RLS_ENABLED)
			return "row security applies";
	}
	return NULL;
}
