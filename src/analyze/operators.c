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

#include "analyze/functions.h"
#include "analyze/operators.h"
#include "analyze/types.h"
#include "util/compat.h"

static inline bool
is_user_defined(Oid object)
{
	return object >= FirstGenbkiObjectId;
}

static void
visit_support(Analysis *analysis, Oid function, Actor actor)
{
	if (is_user_defined(function) && !functions_is_in_c(function))
		functions_visit(analysis, function, NULL, actor);
}

/* The functions of a family that take a type. */
static void
visit_family(Analysis *analysis, Oid family, Oid type, Actor actor)
{
	CatCList *members =
		SearchSysCacheList1(AMPROCNUM, ObjectIdGetDatum(family));

	for (int i = 0; i < members->n_members; i++)
	{
		Form_pg_amproc member =
			(Form_pg_amproc) GETSTRUCT(&members->members[i]->tuple);

		if (member->amproclefttype == type || member->amprocrighttype == type)
			visit_support(analysis, member->amproc, actor);
	}
	ReleaseSysCacheList(members);
}

static void
visit_families_of(Analysis *analysis, Oid opno, Actor actor)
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
		visit_family(analysis, member->amopfamily, member->amoplefttype, actor);
		if (member->amoprighttype != member->amoplefttype)
			visit_family(analysis, member->amopfamily, member->amoprighttype,
						 actor);
	}
	ReleaseSysCacheList(members);
}

/* "call" is an expression with the operator's arguments, if there is one. */
static void
visit_function_of(Analysis *analysis, Oid opno, Node *call, Actor actor)
{
	/* One that was only named as another's negator has no function yet. */
	Oid function = is_user_defined(opno) ? get_opcode(opno) : InvalidOid;

	if (!OidIsValid(function))
		return;
	functions_add_use(analysis, function, actor.current_role);
	if (!functions_is_in_c(function))
		functions_visit(analysis, function, call, actor);
}

static Node *
commuted(const OpExpr *call)
{
	OpExpr *copy = copyObjectImpl(call);

	copy->args = list_make2(lsecond(copy->args), linitial(copy->args));
	return (Node *) copy;
}

/*
 * All that may be called for an operator.  If an expression calls it, the
 * caller has visited the operator's own function.
 */
void
operators_visit(Analysis *analysis, Oid opno, Node *call, Actor actor)
{
	Oid negator;
	Oid commutator;

	if (!OidIsValid(opno))
		return;
	negator = get_negator(opno);
	commutator = get_commutator(opno);

	visit_families_of(analysis, opno, actor);
	visit_families_of(analysis, negator, actor);
	visit_function_of(analysis, call ? negator : opno, call, actor);
	if (call && IsA(call, OpExpr) && commutator != opno &&
		is_user_defined(commutator))
		visit_function_of(analysis, commutator, commuted((OpExpr *) call),
						  actor);
}

/* A range type chooses the order of its bounds. */
static void
visit_range(Analysis *analysis, Oid type, Actor actor)
{
	HeapTuple tuple = SearchSysCacheCopy1(RANGETYPE, ObjectIdGetDatum(type));
	Form_pg_range range = (Form_pg_range) GETSTRUCT(tuple);

	visit_family(analysis, get_opclass_family(range->rngsubopc),
				 get_opclass_input_type(range->rngsubopc), actor);
}

/* What compares and hashes a type's values when no operator is named. */
void
operators_visit_type(Analysis *analysis, Oid type, Actor actor)
{
	List *parts = type_parts(analysis, type);
	ListCell *cell;

	analysis->compares_records |= list_member_oid(parts, RECORDOID);
	foreach(cell, parts)
	{
		Oid part = lfirst_oid(cell);
		TypeCacheEntry *entry;

		if (!is_user_defined(part))
			continue;
		if (type_is_range(part))
			visit_range(analysis, part, actor);
		entry = lookup_type_cache(part, TYPECACHE_EQ_OPR | TYPECACHE_CMP_PROC);
		visit_support(analysis, entry->cmp_proc, actor);
		if (is_user_defined(entry->eq_opr))
			visit_support(analysis, get_opcode(entry->eq_opr), actor);
		visit_families_of(analysis, entry->eq_opr, actor);
	}
	list_free(parts);
}
