/*
 * ddlhooks.c
 *		What users' DDL and transaction commands mean for caches.
 *
 * This runs in every database, with or without the extension.  So it leaves it
 * to the statement to look up its names and to raise its errors.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_trigger.h"
#include "commands/dbcommands.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/syscache.h"

#include "define/callers.h"
#include "define/cleanups.h"
#include "define/ddlhooks.h"
#include "define/repair.h"
#include "define/triggers.h"
#include "define/twophase.h"
#include "invalidate/ddlstamps.h"
#include "shmem/jobs.h"
#include "shmem/segment.h"
#include "util/compat.h"
#include "util/extension.h"
#include "util/xactstate.h"

/*
 * DROP EXTENSION leaves security labels behind, and a dump with those could not
 * be restored.
 */
static void
remove_all_caches(void)
{
	ListCell *cell;

	foreach(cell, label_list_sources())
	{
		label_remove(lfirst_oid(cell));
		cleanups_schedule(CLEANUP_RELEASE_ON_COMMIT,
						  source_id_of_relation(lfirst_oid(cell)));
	}
	cleanups_schedule(CLEANUP_RELEASE_ON_COMMIT,
					  source_id_of_database(MyDatabaseId));
}

static void
object_dropped(Oid class, Oid object, int column)
{
	if (class == RelationRelationId && column == 0)
	{
		repair_note_drop(object);
		if (segment_attached)
			ddlstamps_note_drop(object);
	}
	else if (class == ExtensionRelationId && object == extension_oid())
		remove_all_caches();
}

/*
 * OAT_POST_CREATE also reports CREATE OR REPLACE.  A new object is not visible
 * yet, so a visible one has been replaced.
 */
static void
object_changed(Oid class, Oid object, int column, bool is_create)
{
	Oid view;

	if (class == RelationRelationId && column == 0)
		repair_note_change(CHANGE_RELATION, object);
	else if (class == RelationRelationId)
		repair_note_change(is_create ? CHANGE_NEW_COLUMN : CHANGE_COLUMN,
						   object);
	else if (class == TriggerRelationId && !is_create)
		repair_note_change(CHANGE_TRIGGER, object);
	else if (class == ProcedureRelationId &&
			 SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(object)))
		repair_note_change(
			is_create ? CHANGE_FUNCTION : CHANGE_FUNCTION_PROPERTY, object);
	else if (class == RewriteRelationId && is_create &&
			 (view = callers_view_of_rule(object)) != InvalidOid)
		repair_note_change(CHANGE_VIEW, view);
}

void
ddlhooks_note_access(ObjectAccessType access, Oid class, Oid object, int column)
{
	xactstate_note_command(false);
	if (segment_attached && (access == OAT_POST_CREATE ||
							 access == OAT_POST_ALTER || access == OAT_DROP))
		ddlstamps_note_object(class);

	/* A database's OID can recur, and a copy keeps its relations' OIDs. */
	if (class == DatabaseRelationId &&
		(access == OAT_DROP || access == OAT_POST_CREATE))
		cleanups_schedule(CLEANUP_RELEASE_ON_COMMIT,
						  source_id_of_database(object));
	else if (access == OAT_DROP)
		object_dropped(class, object, column);
	else if (access == OAT_TRUNCATE)
		xactstate_note_write();
	else if (access == OAT_POST_ALTER || access == OAT_POST_CREATE)
		object_changed(class, object, column, access == OAT_POST_CREATE);
}

/* The database that a command needs nobody to be connected to, if any. */
static const char *
database_to_clear(Node *statement)
{
	ListCell *cell;

	if (IsA(statement, DropdbStmt))
		return ((DropdbStmt *) statement)->dbname;
	if (IsA(statement, RenameStmt) &&
		((RenameStmt *) statement)->renameType == OBJECT_DATABASE)
		return ((RenameStmt *) statement)->subname;
	if (IsA(statement, AlterDatabaseStmt))
		return ((AlterDatabaseStmt *) statement)->dbname;
	if (!IsA(statement, CreatedbStmt))
		return NULL;
	foreach(cell, ((CreatedbStmt *) statement)->options)
	{
		DefElem *option = lfirst(cell);

		if (strcmp(option->defname, "template") == 0 && option->arg)
			return defGetString(option);
	}
	return "template1";
}

/* Stop our workers in the database, if the caller may run the command. */
static void
clear_database(const char *name, bool is_copy)
{
	Oid database = get_database_oid(name, true);
	HeapTuple tuple =
		SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(database));

	if (tuple &&
		(has_privs_of_role(GetUserId(),
						   ((Form_pg_database) GETSTRUCT(tuple))->datdba) ||
		 (is_copy && compat_have_createdb_privilege())))
		jobs_clear_database(database);
}

/*
 * Is it a VACUUM or an ANALYZE whose transactions do nothing else?  Those need
 * no DDL stamps.
 */
static bool
only_analyzes(Node *statement)
{
	ListCell *cell;

	if (!IsA(statement, VacuumStmt) || IsTransactionBlock() ||
		TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;
	foreach(cell, ((VacuumStmt *) statement)->options)
	{
		if (strcmp(((DefElem *) lfirst(cell))->defname, "full") == 0)
			return false;
	}
	return true;
}

static bool
finishes_prepared(Node *statement)
{
	const TransactionStmt *command = (TransactionStmt *) statement;

	return IsA(statement, TransactionStmt) && segment_attached &&
		   (command->kind == TRANS_STMT_COMMIT_PREPARED ||
			command->kind == TRANS_STMT_ROLLBACK_PREPARED) &&
		   !RecoveryInProgress() && !IsTransactionBlock() &&
		   !IsSubTransaction();
}

static void
before_statement(Node *statement)
{
	const char *database = database_to_clear(statement);

	if (database && segment_attached)
		clear_database(database, IsA(statement, CreatedbStmt));
	if (finishes_prepared(statement) &&
		((TransactionStmt *) statement)->kind == TRANS_STMT_COMMIT_PREPARED)
		ddlstamps_commit_prepared();
	else if (IsA(statement, VariableSetStmt) &&
			 ((VariableSetStmt *) statement)->kind == VAR_SET_MULTI &&
			 strcmp(((VariableSetStmt *) statement)->name,
					"TRANSACTION SNAPSHOT") == 0)
		xactstate_note_imported_snapshot();
	else if (IsA(statement, CreateTrigStmt))
		triggers_prepare_create((CreateTrigStmt *) statement);
	else if (IsA(statement, AlterTableStmt) &&
			 ((AlterTableStmt *) statement)->cmds != NIL)
		triggers_prepare_attach((AlterTableStmt *) statement);
}

/*
 * Could it change a column's name or type?  Defaults, constraints and the like
 * do not affect a trigger's arguments.
 */
static bool
may_change_columns(Node *statement)
{
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt))
		return true;
	foreach(cell, ((AlterTableStmt *) statement)->cmds)
	{
		AlterTableType type = ((AlterTableCmd *) lfirst(cell))->subtype;

		if (type == AT_AddColumn || type == AT_AlterColumnType)
			return true;
	}
	return false;
}

/* Returns what ddlhooks_end_command() takes, if the command succeeds. */
Command
ddlhooks_begin_command(Node *statement, ProcessUtilityContext context)
{
	Command command = {
		.first_change = repair_before_statement(),
		.may_change_columns = may_change_columns(statement),
		.is_subcommand = context == PROCESS_UTILITY_SUBCOMMAND,
		.marked = finishes_prepared(statement) ? twophase_list_marked() : NIL};

	xactstate_note_command(context == PROCESS_UTILITY_TOPLEVEL &&
						   only_analyzes(statement));
	before_statement(statement);
	return command;
}

void
ddlhooks_end_command(const Command *command)
{
	if (command->marked != NIL)
		cleanups_finish_prepared(command->marked);
	if (!command->is_subcommand)
		repair_after_statement(command->first_change,
							   command->may_change_columns);
}
