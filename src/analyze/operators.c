/*
 * operators.c
 *		Analysis of the functions that compare, sort and hash for a source.
 *
 * A query names few of them.  The planner swaps an operator for its negator or
 * commutator, and the executor sorts, hashes and merges through the support
 * functions of its families.  Arrays, rows and ranges are compared through
 * their parts' default operator classes.
 *
 * Those in C are trusted here whatever their label, as every index trusts them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_range.h"
#include "catalog/pg_type.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "analyze/builtins.h"
#include "analyze/functions.h"
#include "analyze/operators.h"
#include "util/compat.h"

static inline bool
is_user_defined(Oid object)
{
	return object >= FirstGenbkiObjectId;
}

static void
visit_support(Walker *walker, Oid function, EffectiveRoles roles)
{
	if (is_user_defined(function) && !function_is_in_c(function))
		functions_visit(walker, function, NULL, roles);
}

/* Visit an operator family's support functions for one type. */
static void
visit_family(Walker *walker, Oid family, Oid type, EffectiveRoles roles)
{
	CatCList *members =
		SearchSysCacheList1(AMPROCNUM, ObjectIdGetDatum(family));

	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amproc member =
			(Form_pg_amproc) GETSTRUCT(&members->members[i]->tuple);

		if (member->amproclefttype == type || member->amprocrighttype == type)
			visit_support(walker, member->amproc, roles);
	}
	ReleaseSysCacheList(members);
}

static void
visit_families_of(Walker *walker, Oid opno, EffectiveRoles roles)
{
	CatCList *members;

	if (!is_user_defined(opno))
		return;
	members = SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(opno));
	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amop member =
			(Form_pg_amop) GETSTRUCT(&members->members[i]->tuple);

		if (member->amopmethod != BTREE_AM_OID &&
			member->amopmethod != HASH_AM_OID)
			continue;
		visit_family(walker, member->amopfamily, member->amoplefttype, roles);
		if (member->amoprighttype != member->amoplefttype)
			visit_family(walker, member->amopfamily, member->amoprighttype,
						 roles);
	}
	ReleaseSysCacheList(members);
}

/*
 * Visit a user-defined operator's function.  "call" is an expression with the
 * operator's arguments, or NULL.
 */
static void
visit_function_of(Walker *walker, Oid opno, Node *call, EffectiveRoles roles)
{
	/* One that was only named as another's negator has no function yet. */
	Oid function = is_user_defined(opno) ? get_opcode(opno) : InvalidOid;

	if (!OidIsValid(function))
		return;
	functions_add_use(walker, function, roles.current_role);
	if (!function_is_in_c(function))
		functions_visit(walker, function, call, roles);
}

static Node *
commuted(const OpExpr *call)
{
	OpExpr *copy = copyObjectImpl(call);

	copy->args = list_make2(lsecond(copy->args), linitial(copy->args));
	return (Node *) copy;
}

/*
 * Visit all that may be called for an operator.  If "call" is given, the caller
 * has visited the operator's own function.
 */
void
operators_visit(Walker *walker, Oid opno, Node *call, EffectiveRoles roles)
{
	Oid negator;
	Oid commutator;

	if (!OidIsValid(opno))
		return;
	negator = get_negator(opno);
	commutator = get_commutator(opno);

	visit_families_of(walker, opno, roles);
	visit_families_of(walker, negator, roles);
	visit_function_of(walker, call ? negator : opno, call, roles);
	if (call && IsA(call, OpExpr) && commutator != opno &&
		is_user_defined(commutator))
		visit_function_of(walker, commutator, commuted((OpExpr *) call), roles);
}

/* Visit the operator class that orders a range type's bounds. */
static void
visit_range(Walker *walker, Oid type, EffectiveRoles roles)
{
	HeapTuple tuple = SearchSysCacheCopy1(RANGETYPE, ObjectIdGetDatum(type));
	Form_pg_range range = (Form_pg_range) GETSTRUCT(tuple);

	visit_family(walker, get_opclass_family(range->rngsubopc),
				 get_opclass_input_type(range->rngsubopc), roles);
}

/* Visit what compares and hashes a type's values when no operator is named. */
void
operators_visit_type(Walker *walker, Oid type, EffectiveRoles roles)
{
	List *parts = walker_type_parts(walker, type);
	ListCell *cell;

	walker->compares_records |= list_member_oid(parts, RECORDOID);
	foreach(cell, parts)
	{
		Oid part = lfirst_oid(cell);
		TypeCacheEntry *entry;

		if (!is_user_defined(part))
			continue;
		if (type_is_range(part))
			visit_range(walker, part, roles);
		entry = lookup_type_cache(part, TYPECACHE_EQ_OPR | TYPECACHE_CMP_PROC);
		visit_support(walker, entry->cmp_proc, roles);
		if (is_user_defined(entry->eq_opr))
			visit_support(walker, get_opcode(entry->eq_opr), roles);
		visit_families_of(walker, entry->eq_opr, roles);
	}
	list_free(parts);
}
