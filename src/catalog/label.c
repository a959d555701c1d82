/*
 * label.c
 *		Cache definitions as security labels.
 *
 * The source's label holds the options, and each key column's label holds its
 * place in the key.  Labels are transactional, follow renames, go with their
 * objects, and are in schema-only dumps; a table of our own would be none of
 * the last three.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "catalog/pg_seclabel.h"
#include "commands/seclabel.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/ddlstamps.h"
#include "catalog/label.h"
#include "compat.h"

#define PROVIDER "cachethru"

typedef struct LabelRow
{
	ObjectAddress object;
	char *text;
} LabelRow;

static int
key_position(const char *text)
{
	int position = pg_strtoint32(text);

	if (position < 1 || position > MAX_KEY_COLUMNS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid key position \"%s\"", text),
						errhint("Define caches with cache_create().")));
	return position - 1;
}

/* Caches with one name share their stamp words, and so their invalidations. */
static void
check_name(const char *name)
{
	ListCell *cell;

	foreach(cell, superuser() ? NIL : labels_named(label_read_all(), name))
	{
		if (!compat_owns_relation(((Label *) lfirst(cell))->relid, GetUserId()))
			ereport(ERROR,
					(errcode(ERRCODE_DUPLICATE_OBJECT),
					 errmsg("another role's cache is named \"%s\"", name),
					 errhint("Define caches with cache_create().")));
	}
}

/* Called for SECURITY LABEL, which is how a dump restores a definition. */
static void
check_label(const ObjectAddress *object, const char *text)
{
	if (object->classId != RelationRelationId)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cachethru labels only relations and columns"),
						errhint("Define caches with cache_create().")));
	if (text && object->objectSubId == 0)
		check_name(options_from_json(text).name);
	else if (text)
		key_position(text);
	CacheInvalidateRelcacheByRelid(object->objectId);
}

void
label_register_provider(void)
{
	register_label_provider(PROVIDER, check_label);
}

/* Our labels on one relation, or on all, each relation before its columns. */
static List *
read_rows(Oid relid)
{
	Relation catalog = table_open(SecLabelRelationId, AccessShareLock);
	Relation index = index_open(SecLabelObjectIndexId, AccessShareLock);
	TupleDesc desc = RelationGetDescr(catalog);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_seclabel_objoid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan_ordered(catalog, index, NULL,
									  OidIsValid(relid) ? 1 : 0, &key);
	while ((tuple = systable_getnext_ordered(scan, ForwardScanDirection)))
	{
		FormData_pg_seclabel *form = (FormData_pg_seclabel *) GETSTRUCT(tuple);
		bool isnull;
		char *provider = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_seclabel_provider, desc, &isnull));
		LabelRow *row;

		if (strcmp(provider, PROVIDER) != 0)
			continue;
		row = palloc(sizeof(LabelRow));
		ObjectAddressSubSet(row->object, form->classoid, form->objoid,
							form->objsubid);
		row->text = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_seclabel_label, desc, &isnull));
		rows = lappend(rows, row);
	}
	systable_endscan_ordered(scan);
	index_close(index, AccessShareLock);
	table_close(catalog, AccessShareLock);
	return rows;
}

/* A label with these options, and its key columns yet to be filled in. */
Label *
label_make(Oid relid, char *json)
{
	Label *label = palloc0(sizeof(Label));
	CacheOptions *options = &label->options;
	char relkind = get_rel_relkind(relid);

	label->relid = relid;
	label->json = json;
	*options = options_from_json(json);

	/* It takes a trigger that sees every key, as a row. */
	options->bloom &=
		options->is_exact && options->key_count > 0 &&
		(relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE);
	return label;
}

static List *
read_labels(Oid relid)
{
	List *labels = NIL;
	Label *label = NULL;
	ListCell *cell;

	foreach(cell, read_rows(relid))
	{
		LabelRow *row = lfirst(cell);

		if (row->object.objectSubId == 0)
		{
			label = label_make(row->object.objectId, row->text);
			labels = lappend(labels, label);
		}
		else if (row->object.objectSubId > 0 && label &&
				 label->relid == row->object.objectId)
			label->key_attnos[key_position(row->text)] =
				(AttrNumber) row->object.objectSubId;
	}
	return labels;
}

/* Returns NULL if the relation has no cache. */
Label *
label_read(Oid relid)
{
	List *labels = OidIsValid(relid) ? read_labels(relid) : NIL;

	return labels ? linitial(labels) : NULL;
}

void
label_report_missing(Oid relid)
{
	char *name = get_rel_name(relid);

	if (!name)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist", relid)));
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("relation \"%s\" has no cache", name),
					errhint("Define one with cache_create().")));
}

Label *
label_require(Oid relid)
{
	Label *label = label_read(relid);

	if (!label)
		label_report_missing(relid);
	return label;
}

List *
label_read_all(void)
{
	return read_labels(InvalidOid);
}

/* Names are chosen unique, but an edited dump can repeat one. */
List *
labels_named(List *labels, const char *name)
{
	List *named = NIL;
	ListCell *cell;

	foreach(cell, labels)
	{
		if (strcmp(((Label *) lfirst(cell))->options.name, name) == 0)
			named = lappend(named, lfirst(cell));
	}
	return named;
}

/* A name that reads well in a dump.  It stays when the source is renamed. */
char *
label_choose_name(Oid relid)
{
	List *labels = label_read_all();
	char *stem = psprintf("%s.%s", get_namespace_name(get_rel_namespace(relid)),
						  get_rel_name(relid));
	char *name = stem;

	for (int suffix = 2; labels_named(labels, name) != NIL; suffix++)
		name = psprintf("%s %d", stem, suffix);
	return name;
}

void
label_write(const Label *label)
{
	ObjectAddress object;

	label_remove(label->relid);
	ObjectAddressSet(object, RelationRelationId, label->relid);
	SetSecurityLabel(&object, PROVIDER, label->json);
	for (int i = 0; i < label->options.key_count; i++)
	{
		object.objectSubId = label->key_attnos[i];
		if (object.objectSubId != InvalidAttrNumber)
			SetSecurityLabel(&object, PROVIDER, psprintf("%d", i + 1));
	}
	CacheInvalidateRelcacheByRelid(label->relid);
	CommandCounterIncrement();
}

void
label_remove(Oid relid)
{
	ListCell *cell;

	foreach(cell, read_rows(relid))
		SetSecurityLabel(&((LabelRow *) lfirst(cell))->object, PROVIDER, NULL);

	/* A fast-path call passes through none of the hooks that clear this. */
	ddlstamps_only_analyzed = false;
	CacheInvalidateRelcacheByRelid(relid);
	CommandCounterIncrement();
}
