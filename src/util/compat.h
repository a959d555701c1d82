/*
 * compat.h
 *		Every difference between the supported versions of PostgreSQL.
 */
#ifndef CACHETHRU_COMPAT_H
#define CACHETHRU_COMPAT_H

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/catalog.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/dbcommands.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "storage/sinvaladt.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/syscache.h"
#include "utils/wait_event.h"

/* The first releases of 15 lack database_is_invalid_form(). */
#if PG_VERSION_NUM < 150004 || PG_VERSION_NUM >= 190000
#error "cachethru needs PostgreSQL 15.4 or a later 15, or any 16, 17 or 18"
#endif

/* The minor releases of August 2024 added this setting. */
#ifdef RESTRICT_RELKIND_VIEW
#define compat_restricts_relation_kinds() \
	(restrict_nonsystem_relation_kind != 0)
#else
#define compat_restricts_relation_kinds() false
#endif

/* Before 16, PG_FUNCTION_INFO_V1 does not export the function itself. */
#define COMPAT_SQL_FUNCTION(name) \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
	PG_FUNCTION_INFO_V1(name)

/* 16 moved permissions out of the range table, and merged the ACL checks. */
#if PG_VERSION_NUM >= 160000

#include "varatt.h"

typedef RTEPermissionInfo CompatPermission;
#define COMPAT_CHECK_PERMS_PARAMS \
	List *range_table, List *permissions, bool report
#define COMPAT_CHECK_PERMS_ARGS range_table, permissions, report
#define compat_permission(query, rte) \
	getRTEPermissionInfo((query)->rteperminfos, rte)
#define compat_add_permission(list, rte) addRTEPermissionInfo(list, rte)
#define compat_plan_permissions(plan) (&(plan)->permInfos)
#define compat_owns_relation(relid, role) \
	object_ownercheck(RelationRelationId, relid, role)
#define compat_schema_aclcheck(schema, role, mode) \
	object_aclcheck(NamespaceRelationId, schema, role, mode)
#define compat_function_aclcheck(function, role, mode) \
	object_aclcheck(ProcedureRelationId, function, role, mode)
#define compat_enable_trigger(rel, name, fires_when) \
	EnableDisableTrigger(rel, name, InvalidOid, fires_when, false, false, \
						 ShareRowExclusiveLock)
#define compat_is_json_constructor(node) IsA(node, JsonConstructorExpr)
#define compat_have_createdb_privilege() have_createdb_privilege()

/* The table or view that an entry of a rewritten query names, if any. */
#define compat_source_of(rte) \
	((rte)->rtekind == RTE_RELATION || (rte)->rtekind == RTE_SUBQUERY ? \
		 (rte)->relid : \
		 InvalidOid)
#define compat_source_permission(query, rte) compat_permission(query, rte)

#else

typedef RangeTblEntry CompatPermission;
#define COMPAT_CHECK_PERMS_PARAMS List *permissions, bool report
#define COMPAT_CHECK_PERMS_ARGS permissions, report
#define compat_permission(query, rte) (rte)
#define compat_add_permission(list, rte) (rte)
#define compat_plan_permissions(plan) NULL
#define compat_owns_relation(relid, role) pg_class_ownercheck(relid, role)
#define compat_schema_aclcheck(schema, role, mode) \
	pg_namespace_aclcheck(schema, role, mode)
#define compat_function_aclcheck(function, role, mode) \
	pg_proc_aclcheck(function, role, mode)
#define compat_enable_trigger(rel, name, fires_when) \
	EnableDisableTriggerNew(rel, name, fires_when, false, false, \
							ShareRowExclusiveLock)
#define compat_is_json_constructor(node) false

/* Only the later releases of 15 export core's function. */
static inline bool
compat_have_createdb_privilege(void)
{
	HeapTuple role =
		SearchSysCacheCopy1(AUTHOID, ObjectIdGetDatum(GetUserId()));

	return superuser() ||
		   (role && ((Form_pg_authid) GETSTRUCT(role))->rolcreatedb);
}

/*
 * Here the rewriter moves a view's entry to the head of the view's own query.
 */
static inline RangeTblEntry *
compat_unexpanded(RangeTblEntry *rte)
{
	RangeTblEntry *first = rte->subquery && rte->subquery->rtable != NIL ?
							   linitial(rte->subquery->rtable) :
							   NULL;

	return first && first->relkind == RELKIND_VIEW && !first->inFromCl ? first :
																		 rte;
}

#define compat_source_of(rte) \
	(compat_unexpanded(rte)->rtekind == RTE_RELATION ? \
		 compat_unexpanded(rte)->relid : \
		 InvalidOid)
#define compat_source_permission(query, rte) compat_unexpanded(rte)

#endif

/* 17 renamed backend ids and the xid counters, and named wait events. */
#if PG_VERSION_NUM >= 170000

#define compat_next_xid (TransamVariables->nextXid)
#define compat_proc_of(vxid) ProcNumberGetProc((vxid).procNumber)
#define compat_wait_event(name) WaitEventExtensionNew(name)
#define compat_is_json_query(node) IsA(node, JsonExpr)
#define compat_holds_lock(relid, mode) \
	CheckRelationOidLockedByMe(relid, mode, true)

#else

#define compat_next_xid (ShmemVariableCache->nextXid)
#define compat_proc_of(vxid) BackendIdGetProc((vxid).backendId)
#define compat_wait_event(name) PG_WAIT_EXTENSION
#define compat_is_json_query(node) false
#define AmAutoVacuumWorkerProcess() IsAutoVacuumWorkerProcess()

/* In this mode or a stronger one.  Core's function came in 15.8 and 16.4. */
static inline bool
compat_holds_lock(Oid relid, LOCKMODE mode)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(
		tag, IsSharedRelation(relid) ? InvalidOid : MyDatabaseId, relid);
	for (; mode <= MaxLockMode; mode++)
	{
		if (LockHeldByMe(&tag, mode))
			return true;
	}
	return false;
}

#endif

/* 17 allows subtransactions in a parallel plan. */
#if PG_VERSION_NUM >= 170000
#define compat_allows_subtransaction() true
#else
#include "access/xact.h"
#define compat_allows_subtransaction() (!IsInParallelMode())
#endif

/* 17 added JSON_TABLE.  No tree walker visits the paths that make its rows. */
#if PG_VERSION_NUM >= 170000

static inline List *
compat_json_plan_paths(JsonTablePlan *plan)
{
	if (!plan)
		return NIL;
	if (IsA(plan, JsonTablePathScan))
		return lcons(
			((JsonTablePathScan *) plan)->path->value,
			compat_json_plan_paths(((JsonTablePathScan *) plan)->child));
	return list_concat(
		compat_json_plan_paths(((JsonTableSiblingJoin *) plan)->lplan),
		compat_json_plan_paths(((JsonTableSiblingJoin *) plan)->rplan));
}

#define compat_json_table_paths(function) \
	compat_json_plan_paths((JsonTablePlan *) (function)->plan)

#else

#define compat_json_table_paths(function) NIL

#endif

/* 18 added arguments, virtual columns, and a range table entry for GROUP BY. */
#if PG_VERSION_NUM >= 180000

#include "commands/explain_format.h"
#include "commands/explain_state.h"

#define compat_try_lock(tag, mode) \
	(LockAcquireExtended(tag, mode, false, true, false, NULL, false) != \
	 LOCKACQUIRE_NOT_AVAIL)
#define compat_index_beginscan(table, index, snapshot, keys) \
	index_beginscan(table, index, snapshot, NULL, keys, 0)
#define compat_is_virtual(attribute) \
	((attribute)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
#define compat_group_exprs(rte) ((rte)->groupexprs)
#define compat_run_to_end(query) ExecutorRun(query, ForwardScanDirection, 0)

/* Do functions in SQL keep their plans from one query to the next? */
#define COMPAT_KEEPS_FUNCTION_PLANS true
#define compat_cast_sql_result(queries, type, desc) \
	check_sql_fn_retval(queries, type, desc, PROKIND_FUNCTION, false)

#else

#define compat_try_lock(tag, mode) \
	(LockAcquireExtended(tag, mode, false, true, false, NULL) != \
	 LOCKACQUIRE_NOT_AVAIL)
#define compat_index_beginscan(table, index, snapshot, keys) \
	index_beginscan(table, index, snapshot, keys, 0)
#define compat_is_virtual(attribute) false
#define compat_group_exprs(rte) NIL
#define compat_run_to_end(query) \
	ExecutorRun(query, ForwardScanDirection, 0, true)
#define COMPAT_KEEPS_FUNCTION_PLANS false
#if PG_VERSION_NUM >= 170000
#define compat_cast_sql_result(queries, type, desc) \
	check_sql_fn_retval(queries, type, desc, PROKIND_FUNCTION, false, NULL)
#else
#define compat_cast_sql_result(queries, type, desc) \
	check_sql_fn_retval(queries, type, desc, false, NULL)
#endif

#endif

#endif
