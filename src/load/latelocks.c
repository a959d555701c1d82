/*
 * latelocks.c
 *		Relations that a lookup could lock only after its snapshot was taken.
 *
 * A source with a computed name is not in the statement's plan, and often a
 * source's partitions are not.  If DDL emptied or replaced one between the
 * snapshot and the lock, the snapshot is outdated: it cannot see the rows that
 * the plain query would.  The lookup then starts again under a new snapshot, if
 * its statement has no other use for the old one, and otherwise fails.
 *
 * REPEATABLE READ needs none of this: there the plain query's snapshot is older
 * than its locks too.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_rewrite.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "invalidate/words.h"
#include "load/latelocks.h"
#include "util/compat.h"

/* The rows of a catalog that describe a relation. */
typedef struct Description
{
	Oid catalog;
	Oid index;
	AttrNumber column;
} Description;

static const Description class_row = {RelationRelationId, ClassOidIndexId,
									  Anum_pg_class_oid};
static const Description rules = {RewriteRelationId, RewriteRelRulenameIndexId,
								  Anum_pg_rewrite_ev_class};
static const Description children = {InheritsRelationId, InheritsParentIndexId,
									 Anum_pg_inherits_inhparent};

/*
 * Returns a row that the snapshot sees and that has been updated or deleted
 * since, or NULL.  Sets *is_seen if the snapshot sees any row.
 */
static HeapTuple
find_outdated(const Description *description, Oid relid, bool *is_seen)
{
	Relation catalog = table_open(description->catalog, AccessShareLock);
	HeapTuple outdated = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, description->column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, description->index, true,
							  GetActiveSnapshot(), 1, &key);
	while (!outdated && (tuple = systable_getnext(scan)) != NULL)
	{
		*is_seen = true;
		if (!systable_recheck_tuple(scan, tuple))
			outdated = heap_copytuple(tuple);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return outdated;
}

/*
 * Does the pg_class row still describe the same rows?  GRANT and CREATE TRIGGER
 * update it too, and do no harm.
 */
static bool
is_same_relation(HeapTuple old_tuple, Oid relid)
{
	HeapTuple new_tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class before = (Form_pg_class) GETSTRUCT(old_tuple);
	Form_pg_class after;

	if (!new_tuple)
		return false;
	after = (Form_pg_class) GETSTRUCT(new_tuple);
	return after->relfilenode == before->relfilenode &&
		   after->relnatts == before->relnatts &&
		   after->relnamespace == before->relnamespace &&
		   strcmp(NameStr(after->relname), NameStr(before->relname)) == 0;
}

/* Nearly always true, which spares the catalog scans. */
static bool
snapshot_sees_all_ddl(Oid relid)
{
	Snapshot snapshot = GetActiveSnapshot();
	SnapshotBounds bounds;

	if (!segment_attached || snapshot->takenDuringRecovery)
		return false;
	bounds = stamp_bounds(snapshot);
	return stamps_cover(&bounds) &&
		   stamp_is_settled(pg_atomic_read_u64(relation_word(relid)), &bounds,
							snapshot);
}

static bool
has_changed(Oid relid, bool may_be_new)
{
	bool is_known = may_be_new;
	bool has_rows;
	HeapTuple old;

	if (IsolationUsesXactSnapshot() || !IsMVCCSnapshot(GetActiveSnapshot()) ||
		snapshot_sees_all_ddl(relid))
		return false;
	old = find_outdated(&class_row, relid, &is_known);
	return !is_known || (old && !is_same_relation(old, relid)) ||
		   find_outdated(&rules, relid, &has_rows) ||
		   find_outdated(&children, relid, &has_rows);
}

/* For a source that was not in the plan.  Call with its relations locked. */
bool
latelocks_source_changed(const Analysis *analysis)
{
	ListCell *cell;

	foreach(cell, analysis->relations)
	{
		if (has_changed(lfirst_oid(cell), false))
			return true;
	}
	return false;
}

/*
 * For a table that a running query has locked.  ATTACH PARTITION waits for no
 * reader, so the plain query too may find one that is newer than its snapshot.
 */
bool
latelocks_table_changed(Oid relid)
{
	return has_changed(relid, true);
}

/* For the tables of a load's plan that the source does not name. */
bool
latelocks_partition_changed(const Analysis *analysis, const PlannedStmt *load)
{
	ListCell *cell;

	foreach(cell, load->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION &&
			!list_member_oid(analysis->relations, entry->relid) &&
			latelocks_table_changed(entry->relid))
			return true;
	}
	return false;
}

/*
 * Push a snapshot newer than the locks (invariant 16); the caller pops it.
 * Raises an error if the statement has other uses for its old one.
 */
void
latelocks_push_new_snapshot(bool is_allowed)
{
	CommandId command = GetActiveSnapshot()->curcid;

	if (!is_allowed || IsInParallelMode())
		ereport(ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg("could not look up a key because of concurrent DDL"),
				 errdetail("The source, or a table beneath it, was emptied, "
						   "rewritten or redefined after the statement began."),
				 errhint("Run the statement again.")));
	check_stack_depth();
	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = command;
}
