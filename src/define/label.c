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
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "define/label.h"
#include "util/compat.h"
#include "util/xactstate.h"

typedef struct LabelRow
{
	ObjectAddress object;
	char *text;
} LabelRow;

/* Counts from zero.  Returns -1 if the text is no place in a key. */
static int
key_position(const char *text)
{
	char *end;
	long position = strtol(text, &end, 10);

	return *end == '\0' && position >= 1 && position <= MAX_KEY_COLUMNS ?
			   (int) position - 1 :
			   -1;
}

/*
 * Raises an error unless the label is valid.  Returns the cache's name, or NULL
 * for a column's label or a removal.
 */
char *
label_check(const ObjectAddress *object, const char *text)
{
	if (object->classId != RelationRelationId)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cachethru labels only relations and columns"),
						errhint("Define caches with cache_create().")));
	if (text && object->objectSubId == 0)
		return options_from_json(text).name;
	if (text && key_position(text) < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid key position \"%s\"", text),
						errhint("Define caches with cache_create().")));
	return NULL;
}

/* Our labels on one relation, or on all, each relation before its columns. */
static List *
read_rows(Oid relid, int limit)
{
	Relation catalog = table_open(SecLabelRelationId, AccessShareLock);
	Relation index = index_open(SecLabelObjectIndexId, AccessShareLock);
	TupleDesc desc = RelationGetDescr(catalog);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	Assert(IsTransactionState());

	ScanKeyInit(&key, Anum_pg_seclabel_objoid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan_ordered(catalog, index, NULL,
									  OidIsValid(relid) ? 1 : 0, &key);
	while (list_length(rows) < limit &&
		   (tuple = systable_getnext_ordered(scan, ForwardScanDirection)))
	{
		FormData_pg_seclabel *form = (FormData_pg_seclabel *) GETSTRUCT(tuple);
		bool isnull;
		char *provider = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_seclabel_provider, desc, &isnull));
		LabelRow *row;

		if (strcmp(provider, LABEL_PROVIDER) != 0)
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

static Label *
make_unparsed(Oid relid, char *json)
{
	Label *label = palloc0(sizeof(Label));

	label->relid = relid;
	label->json = json;
	return label;
}

static Label *
parse_options(Label *label)
{
	CacheOptions *options = &label->options;
	char relkind = get_rel_relkind(label->relid);

	*options = options_from_json(label->json);

	/* A Bloom filter needs a trigger that sees every key (invariant 12). */
	options->bloom &=
		options->is_exact && options->key_count > 0 &&
		(relkind == RELKIND_RELATION || relkind == RELKIND_PARTITIONED_TABLE);
	return label;
}

/* A label with these options, and its key columns yet to be filled in. */
Label *
label_make(Oid relid, char *json)
{
	return parse_options(make_unparsed(relid, json));
}

static List *
read_unparsed(Oid relid)
{
	List *labels = NIL;
	Label *label = NULL;
	ListCell *cell;

	foreach(cell, read_rows(relid, INT_MAX))
	{
		LabelRow *row = lfirst(cell);

		if (row->object.objectSubId == 0)
		{
			label = make_unparsed(row->object.objectId, row->text);
			labels = lappend(labels, label);
		}
		else if (row->object.objectSubId > 0 && label &&
				 label->relid == row->object.objectId &&
				 key_position(row->text) >= 0)
			label->key_attnos[key_position(row->text)] =
				(AttrNumber) row->object.objectSubId;
	}
	return labels;
}

/*
 * Leaves out the options, and so does not fail on a label from a later release.
 * This and label_read() return NULL if the relation has no cache.
 */
Label *
label_read_unparsed(Oid relid)
{
	List *labels = OidIsValid(relid) ? read_unparsed(relid) : NIL;

	return labels ? linitial(labels) : NULL;
}

Label *
label_read(Oid relid)
{
	Label *label = label_read_unparsed(relid);

	return label ? parse_options(label) : NULL;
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
	List *labels = read_unparsed(InvalidOid);
	ListCell *cell;

	foreach(cell, labels)
		parse_options(lfirst(cell));
	return labels;
}

/* The OIDs of all relations that have a cache. */
List *
label_list_sources(void)
{
	List *sources = NIL;
	ListCell *cell;

	foreach(cell, read_unparsed(InvalidOid))
		sources = lappend_oid(sources, ((Label *) lfirst(cell))->relid);
	return sources;
}

void
label_write(const Label *label)
{
	ObjectAddress object;

	Assert(compat_holds_lock(label->relid, ShareUpdateExclusiveLock));
	Assert(label->options.key_count <= MAX_KEY_COLUMNS);

	label_remove(label->relid);
	ObjectAddressSet(object, RelationRelationId, label->relid);
	SetSecurityLabel(&object, LABEL_PROVIDER, label->json);
	for (int i = 0; i < label->options.key_count; i++)
	{
		object.objectSubId = label->key_attnos[i];
		if (object.objectSubId != InvalidAttrNumber)
			SetSecurityLabel(&object, LABEL_PROVIDER, psprintf("%d", i + 1));
	}
	CacheInvalidateRelcacheByRelid(label->relid);
	CommandCounterIncrement();
}

void
label_remove(Oid relid)
{
	ListCell *cell;

	foreach(cell, read_rows(relid, INT_MAX))
		SetSecurityLabel(&((LabelRow *) lfirst(cell))->object, LABEL_PROVIDER,
						 NULL);

	/*
	 * A fast-path function call runs neither the executor nor the utility hook.
	 */
	xactstate_note_command(false);
	CacheInvalidateRelcacheByRelid(relid);
	CommandCounterIncrement();
}

bool
label_any_exists(void)
{
	return read_rows(InvalidOid, 1) != NIL;
}

/*
 * Switch to the source's owner and recorded search_path, to analyze it for a
 * caller who may lack the schemas that its functions need.  End with
 * runas_end().
 */
SavedRole
label_run_as_owner(const Label *label)
{
	SavedRole previous = runas_begin(relation_owner(label->relid),
									 SECURITY_RESTRICTED_OPERATION);

	if (label->options.search_path)
		(void) set_config_option("search_path", label->options.search_path,
								 PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
								 true, ERROR, false);
	return previous;
}

/* Locks the relation.  The result points into the label. */
Source
label_source(const Label *label)
{
	return source_of_relation(label->relid, label->key_attnos, &label->options,
							  label->json);
}
