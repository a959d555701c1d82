/*
 * relations.c
 *		Analysis of one occurrence of a relation beneath a source.
 *
 * A view is followed into its query.  A table becomes a dependency, with a
 * watch that says which of its writes matter and which keys they affect.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/catalog.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/keymap.h"
#include "catalog/queries.h"
#include "catalog/relations.h"
#include "catalog/watch.h"
#include "compat.h"
#include "shmem/hash.h"

static char *
quoted_name(Oid relid)
{
	return psprintf("\"%s\"", get_rel_name(relid));
}

static void
add_use(Analysis *analysis, Relation relation, Bitmapset *columns, Oid role)
{
	RelationUse *use;
	ListCell *cell;

	foreach(cell, analysis->relation_uses)
	{
		use = lfirst(cell);
		if (use->relid == RelationGetRelid(relation) && use->role == role)
		{
			use->columns = bms_add_members(use->columns, columns);
			return;
		}
	}
	use = palloc(sizeof(RelationUse));
	*use = (RelationUse){RelationGetRelid(relation), role, bms_copy(columns),
						 relation->rd_rel->relrowsecurity};
	analysis->relation_uses = lappend(analysis->relation_uses, use);
}

static void
visit_view(Analysis *analysis, Relation view, List *pins, Actor actor)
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
	queries_visit(analysis, query, pins, actor, NULL);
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

/* Returns the tables that hold the rows of one that is read. */
static List *
find_leaves(Analysis *analysis, Relation table, bool with_children, Actor actor)
{
	Oid relid = RelationGetRelid(table);
	bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	List *family = with_children || is_partitioned ?
					   find_all_inheritors(relid, AccessShareLock, NULL) :
					   list_make1_oid(relid);
	List *leaves = NIL;
	ListCell *cell;

	if (list_length(family) > 1 && !is_partitioned)
		analysis_needs_ttl(analysis, "reads the inheritance children of",
						   quoted_name(relid));

	/* A write to a parent locks the partition only when a row gets there. */
	if (table->rd_rel->relispartition)
		analysis->related = list_concat_unique_oid(
			analysis->related, get_partition_ancestors(relid));
	analysis->relations = list_concat_unique_oid(analysis->relations, family);

	foreach(cell, family)
	{
		char relkind = get_rel_relkind(lfirst_oid(cell));

		if (relkind == RELKIND_FOREIGN_TABLE)
			note_foreign_table(analysis, lfirst_oid(cell), actor);
		if (relkind == RELKIND_RELATION)
			leaves = lappend_oid(leaves, lfirst_oid(cell));
	}
	return leaves;
}

static List *
key_names(const Analysis *analysis, TupleDesc desc, List *pins)
{
	List *names = NIL;
	bool carries_any = false;

	for (int part = 0; part < analysis->key_count; part++)
	{
		AttrNumber attno = keymap_pinned_column(pins, part);
		Form_pg_attribute column =
			attno > 0 ? TupleDescAttr(desc, attno - 1) : NULL;
		bool carries = column && !compat_is_virtual(column);

		names =
			lappend(names, carries ? pstrdup(NameStr(column->attname)) : "");
		carries_any |= carries;
	}
	return carries_any ? names : NIL;
}

static Watch *
make_watch(Analysis *analysis, Relation table, Bitmapset *columns, List *pins)
{
	TupleDesc desc = RelationGetDescr(table);
	Watch *watch = palloc0(sizeof(Watch));
	int member = -1;

	watch->cache_name = analysis->label->options.name;
	watch->key_names = key_names(analysis, desc, pins);
	while ((member = bms_next_member(columns, member)) >= 0)
	{
		int attno = member + FirstLowInvalidHeapAttributeNumber;

		if (attno > 0 && !compat_is_virtual(TupleDescAttr(desc, attno - 1)))
			watch->read_names = lappend(
				watch->read_names,
				pstrdup(NameStr(TupleDescAttr(desc, attno - 1)->attname)));
		else if (attno >= 0)
			watch->reads_all = true;
		else if (attno != TableOidAttributeNumber)
			analysis_needs_ttl(analysis, "reads a system column of",
							   quoted_name(RelationGetRelid(table)));
	}
	return watch;
}

static void
add_dependency(Analysis *analysis, Relation table, List *leaves, Watch *watch)
{
	Dependency *dependency =
		analysis_dependency(analysis, RelationGetRelid(table));

	if (!dependency)
	{
		dependency = palloc(sizeof(Dependency));
		*dependency = (Dependency){RelationGetRelid(table), true, leaves, NIL};
		analysis->dependencies = lappend(analysis->dependencies, dependency);
	}

	/* REFRESH is DDL, and nothing else writes to a materialized view. */
	if (table->rd_rel->relkind == RELKIND_MATVIEW)
	{
		dependency->maps_to_key = false;
		return;
	}
	dependency->maps_to_key &= watch->key_names != NIL;
	if (!watches_cover(dependency->watches, watch))
		dependency->watches = lappend(dependency->watches, watch);
}

static void
visit_table(Analysis *analysis, Relation table, bool with_children,
			Bitmapset *columns, List *pins, Actor actor)
{
	Oid relid = RelationGetRelid(table);
	List *leaves = find_leaves(analysis, table, with_children, actor);

	if (IsSystemRelation(table) || table->rd_rel->relkind == RELKIND_SEQUENCE)
	{
		analysis_needs_ttl(analysis,
						   IsSystemRelation(table) ? "reads system catalog" :
													 "reads sequence",
						   quoted_name(relid));
		analysis->reads_unknown = true;
	}
	if (analysis->label->options.is_exact)
		add_dependency(analysis, table, leaves,
					   make_watch(analysis, table, columns, pins));
}

/*
 * "columns" are those that are read, as selectedCols has them.  Only rows that
 * match the pins can affect one key's result.
 */
void
relations_visit(Analysis *analysis, Oid relid, bool with_children,
				Bitmapset *columns, List *pins, Actor actor)
{
	Relation relation;

	analysis->relations = list_append_unique_oid(analysis->relations, relid);
	analysis_fingerprint(analysis, relid);
	relation = relation_open(relid, AccessShareLock);
	add_use(analysis, relation, columns, actor.relation_role);

	if (relation->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
	{
		analysis_refuse(analysis, ERRCODE_FEATURE_NOT_SUPPORTED,
						"A cache is shared by all sessions. Use a permanent or "
						"an unlogged table.",
						"it reads temporary relation %s", quoted_name(relid));
		analysis->is_parallel_unsafe = true;
	}
	if (relation->rd_rel->relkind == RELKIND_VIEW)
		visit_view(analysis, relation, pins, actor);
	else
		visit_table(analysis, relation, with_children, columns, pins, actor);
	relation_close(relation, NoLock);
}
