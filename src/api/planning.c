/*
 * planning.c
 *		Keeping a query out of parallel mode when a lookup's source is unsafe.
 *
 * The read functions are declared PARALLEL SAFE, since most sources are.  This
 * planner support function takes that back for a call whose source is not.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/planmain.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "catalog/definition.h"
#include "compat.h"

COMPAT_SQL_FUNCTION(cachethru_plan_read);

/* Returns InvalidOid if it is not known until the query runs. */
static Oid
planned_source(Node *argument)
{
	Const *name = (Const *) argument;

	if (exprType(argument) != TEXTOID)
		return get_typ_typrelid(exprType(argument));
	if (!IsA(argument, Const) || name->constisnull)
		return InvalidOid;
	return RangeVarGetRelid(makeRangeVarFromNameList(textToQualifiedNameList(
								DatumGetTextPP(name->constvalue))),
							NoLock, true);
}

static bool
source_is_parallel_safe(PlannerInfo *root, Oid relid)
{
	const Definition *definition;
	const Analysis *analysis;
	ListCell *cell;

	if (!OidIsValid(relid))
		return false;
	LockRelationOid(relid, AccessShareLock);
	if (!(definition = definition_find(relid)))
		return false;
	analysis = &definition->analysis;
	root->glob->relationOids =
		list_concat(root->glob->relationOids, analysis->relations);
	foreach(cell, analysis->function_uses)
		record_plan_function_dependency(
			root, ((FunctionUse *) lfirst(cell))->function);

	/* A policy may call anything. */
	foreach(cell, analysis->relation_uses)
	{
		if (((RelationUse *) lfirst(cell))->has_row_security)
			return false;
	}
	return !analysis->is_parallel_unsafe;
}

Datum
cachethru_plan_read(PG_FUNCTION_ARGS)
{
	SupportRequestSimplify *request =
		(SupportRequestSimplify *) PG_GETARG_POINTER(0);
	PlannerGlobal *plan =
		IsA(request, SupportRequestSimplify) && request->root ?
			request->root->glob :
			NULL;

	if (plan && plan->parallelModeOK &&
		!source_is_parallel_safe(
			request->root, planned_source(linitial(request->fcall->args))))
	{
		plan->parallelModeOK = plan->parallelModeNeeded = false;
		plan->maxParallelHazard = PROPARALLEL_UNSAFE;
	}
	PG_RETURN_POINTER(NULL);
}
