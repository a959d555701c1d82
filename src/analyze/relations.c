/*
 * relations.c
 *		Analysis of one occurrence of a relation beneath a source.
 *
 * A view is followed into its query.  A table becomes an occurrence, for
 * keymap.c to anchor.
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
add_use(Analysis *analysis, Relation relation, Bitmapset *columns, Oid role)
{
	bool is_in_function = analysis->open_functions != NIL;
	RelationUse *use;
	ListCell *cell;

	foreach(cell, analysis->relation_uses)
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
	analysis->relation_uses = lappend(analysis->relation_uses, use);
}

static void
visit_view(Analysis *analysis, FromItem *item, Relation view, Actor actor)
{
	Query *query = copyObject(get_view_query(view));

	if (list_member_oid(analysis->open_views, RelationGetRelid(view)))
	{
		analysis_refuse(analysis, ERRCODE_FEATURE_NOT_SUPPORTED,
						"Write the recursion with WITH RECURSIVE.",
						"view \"%s\" reads itself",
						RelationGetRelationName(view));
		return;
	}
	analysis->runs_code = true;
	analysis_fingerprint(analysis, hash_step_string(0, nodeToString(query)));
	actor.relation_role = RelationHasSecurityInvoker(view) ?
							  actor.current_role :
							  view->rd_rel->relowner;

	analysis->open_views =
		lappend_oid(analysis->open_views, RelationGetRelid(view));
	item->query = queries_visit(analysis, query, actor, NIL);
	analysis->open_views = list_delete_last(analysis->open_views);
}

static void
note_foreign_table(Analysis *analysis, Oid relid, Actor actor)
{
	analysis_needs_ttl(analysis, "reads foreign table", quoted_name(relid));
	analysis->reads_foreign = analysis->is_parallel_unsafe = true;

	/* Each role has its own user mapping. */
	analysis->reads_role |= !OidIsValid(actor.relation_role);
}

static void
refuse_temporary(Analysis *analysis, Oid relid)
{
	analysis_refuse(analysis, ERRCODE_FEATURE_NOT_SUPPORTED,
					"A cache is shared by all sessions. Use a permanent or an "
					"unlogged table.",
					"it reads temporary relation %s", quoted_name(relid));
	analysis->is_parallel_unsafe = true;
}

/* Returns the tables that hold the rows of one that is read. */
static List *
find_leaves(Analysis *analysis, Relation table, List *family, Actor actor)
{
	Oid relid = RelationGetRelid(table);
	bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	List *leaves = NIL;
	ListCell *cell;

	if (list_length(family) > 1 && !is_partitioned)
		analysis_needs_ttl(analysis, "reads the inheritance children of",
						   quoted_name(relid));

	/* A write to a parent locks the partition only when a row gets there. */
	if (table->rd_rel->relispartition)
		analysis->related = list_concat_unique_oid(
			analysis->related, get_partition_ancestors(relid));
	/* A query locks only the partitions that it needs, and a hit needs none. */
	analysis->related =
		list_concat(analysis->related, list_copy_tail(family, 1));

	foreach(cell, family)
	{
		char relkind = get_rel_relkind(lfirst_oid(cell));

		/* A query leaves out the temporary children of other sessions. */
		if (isTempNamespace(get_rel_namespace(lfirst_oid(cell))))
			refuse_temporary(analysis, lfirst_oid(cell));
		if (relkind == RELKIND_FOREIGN_TABLE)
			note_foreign_table(analysis, lfirst_oid(cell), actor);
		if (relkind == RELKIND_RELATION || relkind == RELKIND_MATVIEW)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	}
	return leaves;
}

/* Each reader computes those that it reads, as if they were in its query. */
static void
visit_virtual_columns(Analysis *analysis, Relation table, Bitmapset *columns,
					  Actor actor)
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
		analysis->runs_code = true;
		analysis_fingerprint(analysis,
							 hash_step_string(0, nodeToString(expression)));
		queries_visit_expression(analysis, expression, actor);
	}
}

static void
visit_table(Analysis *analysis, FromItem *item, Relation table,
			bool with_children, Bitmapset *columns, Actor actor)
{
	Oid relid = RelationGetRelid(table);
	List *family =
		with_children || table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ?
			find_all_inheritors(relid, NoLock, NULL) :
			list_make1_oid(relid);
	List *leaves = find_leaves(analysis, table, family, actor);
	int member = -1;

	while ((member = bms_next_member(columns, member)) >= 0)
	{
		int attno = member + FirstLowInvalidHeapAttributeNumber;

		if (attno < 0 && attno != TableOidAttributeNumber)
			analysis_needs_ttl(analysis, "reads a system column of",
							   quoted_name(relid));
	}
	visit_virtual_columns(analysis, table, columns, actor);
	if (IsSystemRelation(table) || table->rd_rel->relkind == RELKIND_SEQUENCE)
	{
		analysis_needs_ttl(analysis,
						   IsSystemRelation(table) ? "reads system catalog" :
													 "reads sequence",
						   quoted_name(relid));
		analysis->reads_unknown = true;
	}
	item->table = palloc(sizeof(TableRef));
	*item->table =
		(TableRef){.relid = relid,
				   .is_materialized = table->rd_rel->relkind == RELKIND_MATVIEW,
				   .desc = CreateTupleDescCopyConstr(RelationGetDescr(table)),
				   .leaves = leaves,
				   .descendants = list_delete_first(family),
				   .columns = columns,
				   .item = item};
	analysis->tables = lappend(analysis->tables, item->table);
}

/* Fill in the item.  "columns" are those that are read, as in selectedCols. */
void
relations_visit(Analysis *analysis, FromItem *item, Oid relid,
				bool with_children, Bitmapset *columns, Actor actor)
{
	Relation relation;

	analysis->relations = list_append_unique_oid(analysis->relations, relid);
	analysis->input_count++;
	analysis_fingerprint(analysis, relid);
	relation = relation_open(relid, AccessShareLock);
	add_use(analysis, relation, columns, actor.relation_role);

	if (relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		refuse_temporary(analysis, relid);
	if (relation->rd_rel->relkind == RELKIND_VIEW)
		visit_view(analysis, item, relation, actor);
	else
		visit_table(analysis, item, relation, with_children, columns, actor);
	relation_close(relation, NoLock);
}
