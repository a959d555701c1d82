/*
 * relations.c
 *		Analysis of one reference to a relation beneath a source.
 *
 * A view is followed into its query.  Any other relation becomes a TableRef.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/catalog.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "analyze/queries.h"
#include "analyze/relations.h"
#include "shmem/hash.h"
#include "util/compat.h"

static char *
quoted_name(Oid relid)
{
	return psprintf("\"%s\"", get_rel_name(relid));
}

static void
add_use(Walker *walker, Relation relation, Bitmapset *columns, Oid role)
{
	bool is_in_function = walker->open_functions != NIL;
	RelationUse *use;
	ListCell *cell;

	foreach(cell, walker->result->relation_uses)
	{
		use = lfirst(cell);
		if (use->relid == RelationGetRelid(relation) && use->role == role &&
			use->is_in_function == is_in_function)
		{
			use->columns = bms_add_members(use->columns, columns);
			return;
		}
	}
	use = palloc(sizeof(RelationUse));
	*use = (RelationUse){RelationGetRelid(relation), role, bms_copy(columns),
						 relation->rd_rel->relrowsecurity, is_in_function};
	walker->result->relation_uses = lappend(walker->result->relation_uses, use);
}

static void
visit_view(Walker *walker, FromItem *item, Relation view, EffectiveRoles roles)
{
	Query *query = copyObject(get_view_query(view));

	if (list_member_oid(walker->open_views, RelationGetRelid(view)))
	{
		walker_refuse(walker, ERRCODE_FEATURE_NOT_SUPPORTED,
					  "Write the recursion with WITH RECURSIVE.",
					  "view \"%s\" reads itself",
					  RelationGetRelationName(view));
		return;
	}
	walker->result->runs_code = true;
	walker_fingerprint(walker, hash_step_string(0, nodeToString(query)));
	roles.relation_role = RelationHasSecurityInvoker(view) ?
							  roles.current_role :
							  view->rd_rel->relowner;

	walker->open_views =
		lappend_oid(walker->open_views, RelationGetRelid(view));
	item->query = queries_visit(walker, query, roles, NIL);
	Assert(llast_oid(walker->open_views) == RelationGetRelid(view));
	walker->open_views = list_delete_last(walker->open_views);
}

static void
note_foreign_table(Walker *walker, Oid relid, EffectiveRoles roles)
{
	walker_needs_ttl(walker, "reads foreign table", quoted_name(relid));
	walker->result->reads_foreign = walker->result->is_parallel_unsafe = true;

	/* Each role has its own user mapping. */
	walker->result->reads_role |= !OidIsValid(roles.relation_role);
}

static void
refuse_temporary(Walker *walker, Oid relid)
{
	walker_refuse(walker, ERRCODE_FEATURE_NOT_SUPPORTED,
				  "A cache is shared by all sessions. Use a permanent or an "
				  "unlogged table.",
				  "it reads temporary relation %s", quoted_name(relid));
	walker->result->is_parallel_unsafe = true;
}

/*
 * Returns those of a table's inheritors that store rows.  "inheritors" starts
 * with the table itself.
 */
static List *
find_leaves(Walker *walker, Relation table, List *inheritors,
			EffectiveRoles roles)
{
	Oid relid = RelationGetRelid(table);
	bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	List *leaves = NIL;
	ListCell *cell;

	if (list_length(inheritors) > 1 && !is_partitioned)
		walker_needs_ttl(walker, "reads the inheritance children of",
						 quoted_name(relid));

	/*
	 * A write through a parent locks the partition only when a row gets there,
	 * so the parent's lock counts too (invariant 5).
	 */
	if (table->rd_rel->relispartition)
		walker->result->related = list_concat_unique_oid(
			walker->result->related, get_partition_ancestors(relid));
	/* A query locks only the partitions that it needs, and a hit needs none. */
	walker->result->related =
		list_concat(walker->result->related, list_copy_tail(inheritors, 1));

	foreach(cell, inheritors)
	{
		char relkind = get_rel_relkind(lfirst_oid(cell));

		/* A query leaves out the temporary children of other sessions. */
		if (isTempNamespace(get_rel_namespace(lfirst_oid(cell))))
			refuse_temporary(walker, lfirst_oid(cell));
		if (relkind == RELKIND_FOREIGN_TABLE)
			note_foreign_table(walker, lfirst_oid(cell), roles);
		if (relkind == RELKIND_RELATION || relkind == RELKIND_MATVIEW)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	}
	return leaves;
}

/*
 * Visit the virtual generated columns that are read.  The reader computes them,
 * as if their expressions were in its query.
 */
static void
visit_virtual_columns(Walker *walker, Relation table, Bitmapset *columns,
					  EffectiveRoles roles)
{
	int offset = -FirstLowInvalidHeapAttributeNumber;

	for (int attno = 1; attno <= RelationGetNumberOfAttributes(table); attno++)
	{
		Node *expression;

		if (!compat_is_virtual(
				TupleDescAttr(RelationGetDescr(table), attno - 1)) ||
			(!bms_is_member(offset, columns) &&
			 !bms_is_member(offset + attno, columns)))
			continue;
		expression = build_column_default(table, attno);
		walker->result->runs_code = true;
		walker_fingerprint(walker,
						   hash_step_string(0, nodeToString(expression)));
		queries_visit_expression(walker, expression, roles);
	}
}

static void
visit_table(Walker *walker, FromItem *item, Relation table, bool with_children,
			Bitmapset *columns, EffectiveRoles roles)
{
	Oid relid = RelationGetRelid(table);
	List *inheritors =
		with_children || table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ?
			find_all_inheritors(relid, NoLock, NULL) :
			list_make1_oid(relid);
	List *leaves = find_leaves(walker, table, inheritors, roles);
	int member = -1;

	Assert(!item->table && !item->query);
	while ((member = bms_next_member(columns, member)) >= 0)
	{
		int attno = member + FirstLowInvalidHeapAttributeNumber;

		if (attno < 0 && attno != TableOidAttributeNumber)
			walker_needs_ttl(walker, "reads a system column of",
							 quoted_name(relid));
	}
	visit_virtual_columns(walker, table, columns, roles);
	if (IsSystemRelation(table) || table->rd_rel->relkind == RELKIND_SEQUENCE)
	{
		walker_needs_ttl(walker,
						 IsSystemRelation(table) ? "reads system catalog" :
												   "reads sequence",
						 quoted_name(relid));
		walker->result->reads_unknown = true;
	}
	item->table = palloc(sizeof(TableRef));
	*item->table =
		(TableRef){.relid = relid,
				   .is_materialized = table->rd_rel->relkind == RELKIND_MATVIEW,
				   .desc = CreateTupleDescCopyConstr(RelationGetDescr(table)),
				   .leaves = leaves,
				   .descendants = list_delete_first(inheritors),
				   .columns = columns};
	walker->table_items = lappend(walker->table_items, item);
	walker->result->tables = lappend(walker->result->tables, item->table);
}

/*
 * Lock and visit a relation, and fill in its FromItem.  "columns" are those
 * that are read, numbered as in selectedCols.
 */
void
relations_visit(Walker *walker, FromItem *item, Oid relid, bool with_children,
				Bitmapset *columns, EffectiveRoles roles)
{
	Relation relation;

	walker->result->relations =
		list_append_unique_oid(walker->result->relations, relid);
	walker->input_count++;
	walker_fingerprint(walker, relid);
	relation = relation_open(relid, AccessShareLock);
	add_use(walker, relation, columns, roles.relation_role);

	if (relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		refuse_temporary(walker, relid);
	if (relation->rd_rel->relkind == RELKIND_VIEW)
		visit_view(walker, item, relation, roles);
	else
		visit_table(walker, item, relation, with_children, columns, roles);
	relation_close(relation, NoLock);
}
