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
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "lookup/privileges.h"
#include "util/compat.h"

static inline Oid
role_or_caller(Oid role)
{
	return OidIsValid(role) ? role : GetUserId();
}

/* A range table entry for a relation that is locked but not scanned. */
RangeTblEntry *
privileges_make_entry(Oid relid)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);

	entry->rtekind = RTE_RELATION;
	entry->relid = relid;
	entry->relkind = get_rel_relkind(relid);
	entry->rellockmode = AccessShareLock;
	entry->eref = makeAlias("cachethru", NIL);
	return entry;
}

/* Add the entry by which the plain query would have this use checked. */
void
privileges_add_entry(const RelationUse *use, List **range_table,
					 List **permissions)
{
	RangeTblEntry *entry = privileges_make_entry(use->relid);
	CompatPermission *permission = compat_add_permission(permissions, entry);

	permission->requiredPerms = ACL_SELECT;
	permission->checkAsUser = use->role;
	permission->selectedCols = bms_copy(use->columns);
	*range_table = lappend(*range_table, entry);
}

/*
 * The executor's check of a whole range table would call its hook, and auditing
 * extensions expect that only as a statement starts.  Its check of one relation
 * is exported only by recent minor releases.
 */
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

/* Returns BYPASS_NONE if the caller may. */
BypassReason
privileges_check(const Definition *definition, PrivilegeMemo *memo)
{
	const Analysis *analysis = &definition->analysis;
	uint64 changes = catalog_changes->all;
	ListCell *cell;

	/* Its relations may be gone, in which case it is about to be replaced. */
	if (!definition->is_valid)
		return BYPASS_UNSEEN_DDL;

	if (memo->role != GetUserId() || memo->changes != changes)
	{
		memo->are_held = has_privileges(analysis);
		memo->role = GetUserId();
		memo->changes = changes;
	}
	if (!memo->are_held)
		return BYPASS_PRIVILEGE;

	foreach(cell, analysis->relation_uses)
	{
		const RelationUse *use = lfirst(cell);

		if (use->has_row_security &&
			check_enable_rls(use->relid, use->role, true) == RLS_ENABLED)
			return BYPASS_ROW_SECURITY;
	}
	return BYPASS_NONE;
}
