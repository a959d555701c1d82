/*
 * callers.c
 *		From a view or a function up to the caches that may use it.
 *
 * pg_depend records most uses, but not those in an SQL function whose
 * body is kept as text, so those texts are searched for the object's name.
 * Parsing them instead would lock whatever they read.  The search may find too
 * many caches, and takes no lock outside the catalogs.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "define/callers.h"
#include "define/label.h"

#define PATH_SETTING "search_path="

/* An object that may use one of those that the search began with. */
typedef struct Caller
{
	Oid class;
	Oid object;
	Oid needed_schema; /* if valid, only with this on the search_path */
} Caller;

/* The text of an SQL function. */
typedef struct Body
{
	Oid function;
	char *text;
	char *folded;	  /* in lower case, with the same offsets */
	bool has_escapes; /* in a name, as U&"\0061" has */
} Body;

typedef struct NameEntry
{
	NameData name; /* hash key */
	List *bodies;  /* that may have it */
} NameEntry;

typedef struct Search
{
	List *bodies;
	HTAB *names; /* NameEntries, since many schemas may repeat a name */
	HTAB *seen;
	List *queue; /* of Callers in seen */
	List *caches;
} Search;

static void
add_caller(Search *search, Oid class, Oid object, Oid needed_schema)
{
	Caller key = {class, object, needed_schema};
	bool found;
	Caller *caller = hash_search(search->seen, &key, HASH_ENTER, &found);

	if (!found)
		search->queue = lappend(search->queue, caller);
}

/* Returns InvalidOid unless the rule is visible, and is a view's query. */
Oid
callers_view_of_rule(Oid rule)
{
	Relation catalog = table_open(RewriteRelationId, AccessShareLock);
	Oid view = InvalidOid;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_rewrite_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(rule));
	scan = systable_beginscan(catalog, RewriteOidIndexId, true, NULL, 1, &key);
	if ((tuple = systable_getnext(scan)) != NULL &&
		((Form_pg_rewrite) GETSTRUCT(tuple))->ev_type == '0' + CMD_SELECT)
		view = ((Form_pg_rewrite) GETSTRUCT(tuple))->ev_class;
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return get_rel_relkind(view) == RELKIND_VIEW ? view : InvalidOid;
}

static void
add_dependents(Search *search, const Caller *used)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(used->class));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(used->object));
	scan = systable_beginscan(catalog, DependReferenceIndexId, true, NULL, 2,
							  keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_depend form = (Form_pg_depend) GETSTRUCT(tuple);

		if (form->deptype != DEPENDENCY_NORMAL)
			continue;
		if (form->classid == RewriteRelationId)
			add_caller(search, RelationRelationId,
					   callers_view_of_rule(form->objid), used->needed_schema);
		else if (form->classid == ProcedureRelationId ||
				 form->classid == OperatorRelationId ||
				 form->classid == CastRelationId)
			add_caller(search, form->classid, form->objid, used->needed_schema);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static char *
fold_case(const char *text)
{
	return downcase_identifier(text, (int) strlen(text), false, false);
}

/* The Bodies of all user-defined SQL functions that are stored as text. */
static List *
read_bodies(void)
{
	Relation catalog = table_open(ProcedureRelationId, AccessShareLock);
	TupleDesc desc = RelationGetDescr(catalog);
	List *bodies = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_proc_oid, BTGreaterEqualStrategyNumber, F_OIDGE,
				ObjectIdGetDatum(FirstNormalObjectId));
	scan =
		systable_beginscan(catalog, ProcedureOidIndexId, true, NULL, 1, &key);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(tuple);
		bool isnull;
		Body *body;

		if (form->prolang != SQLlanguageId ||
			!heap_attisnull(tuple, Anum_pg_proc_prosqlbody, desc))
			continue;
		body = palloc(sizeof(Body));
		body->function = form->oid;
		body->text = TextDatumGetCString(
			heap_getattr(tuple, Anum_pg_proc_prosrc, desc, &isnull));
		body->folded = fold_case(body->text);
		body->has_escapes = strstr(body->folded, "u&\"") != NULL;
		bodies = lappend(bodies, body);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return bodies;
}

static inline bool
is_name_character(char c)
{
	return isalnum((unsigned char) c) || c == '_' || IS_HIGHBIT_SET(c);
}

/* The schema that plainly qualifies the name at this offset, if any. */
static Oid
qualifier_at(const Body *body, int offset)
{
	const char *text = body->text;
	int end = offset - (offset > 0 && text[offset - 1] == '"' ? 2 : 1);
	bool is_quoted;
	int start;

	if (end < 1 || text[end] != '.')
		return InvalidOid;
	is_quoted = text[end - 1] == '"';
	start = end -= is_quoted;
	while (start > 0 && (is_quoted ? text[start - 1] != '"' :
									 is_name_character(text[start - 1]) ||
										 text[start - 1] == '$'))
		start--;
	if (end - start >= NAMEDATALEN)
		return InvalidOid;
	return get_namespace_oid(
		pnstrdup((is_quoted ? text : body->folded) + start, end - start), true);
}

/*
 * Is the match a whole identifier?  One of the maximum length may go on, since
 * the parser truncates identifiers.
 */
static bool
is_whole_name(const Body *body, const char *at, const char *name)
{
	int length = (int) strlen(name);

	return !is_name_character(name[0]) ||
		   ((at == body->folded || !is_name_character(at[-1])) &&
			(!is_name_character(at[length]) ||
			 length >= NAMEDATALEN - MAX_MULTIBYTE_CHAR_LEN));
}

static void
search_body(Search *search, const Body *body, const Caller *used,
			const char *name, Oid schema)
{
	for (const char *at = strstr(body->folded, name); at;
		 at = strstr(at + 1, name))
	{
		Oid qualifier;

		if (!is_whole_name(body, at, name))
			continue;
		qualifier = qualifier_at(body, (int) (at - body->folded));
		if (OidIsValid(qualifier) && qualifier != schema)
			continue;
		add_caller(search, ProcedureRelationId, body->function,
				   OidIsValid(qualifier) || OidIsValid(used->needed_schema) ?
					   used->needed_schema :
					   schema);
	}
}

/* Might the text spell the name in a way that a search for it would miss? */
static inline bool
may_escape_name(const Body *body, const char *name)
{
	return body->has_escapes ||
		   (strchr(name, '"') && strstr(body->folded, "\"\""));
}

static List *
bodies_with(Search *search, const char *name)
{
	bool found;
	NameEntry *entry = hash_search(search->names, name, HASH_ENTER, &found);
	ListCell *cell;

	if (found)
		return entry->bodies;
	entry->bodies = NIL;
	foreach(cell, search->bodies)
	{
		Body *body = lfirst(cell);

		if (strstr(body->folded, name) || may_escape_name(body, name))
			entry->bodies = lappend(entry->bodies, body);
	}
	return entry->bodies;
}

/* With no name, as for a cast, any text may use the object. */
static void
add_mentions(Search *search, const Caller *used, const char *name, Oid schema)
{
	const char *folded = name ? fold_case(name) : NULL;
	ListCell *cell;

	foreach(cell, name ? bodies_with(search, folded) : search->bodies)
	{
		const Body *body = lfirst(cell);

		if (!name || may_escape_name(body, name))
			add_caller(search, ProcedureRelationId, body->function,
					   used->needed_schema);
		else
			search_body(search, body, used, folded, schema);
	}
}

/* Might this search_path include the schema?  True if the schema is invalid. */
static bool
path_may_have(const char *path, Oid schema)
{
	char *name = get_namespace_name(schema);
	List *items;
	ListCell *cell;

	if (!name || schema == PG_CATALOG_NAMESPACE ||
		!SplitIdentifierString(pstrdup(path), ',', &items))
		return true;
	foreach(cell, items)
	{
		if (strcmp(lfirst(cell), name) == 0 ||
			(strcmp(lfirst(cell), "$user") == 0 &&
			 OidIsValid(get_role_oid(name, true))))
			return true;
	}
	return false;
}

/* Returns NULL if the function has no SET search_path clause. */
static char *
own_path(HeapTuple function)
{
	bool isnull;
	Datum settings =
		SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &isnull);
	Datum *items;
	int count = 0;

	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(settings), TEXTOID, -1, false,
						  TYPALIGN_INT, &items, NULL, &count);
	for (int i = 0; i < count; i++)
	{
		char *item = TextDatumGetCString(items[i]);

		if (strncmp(item, PATH_SETTING, strlen(PATH_SETTING)) == 0)
			return item + strlen(PATH_SETTING);
	}
	return NULL;
}

static void
visit_function(Search *search, Caller function)
{
	HeapTuple tuple =
		SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function.object));
	Form_pg_proc form;
	char *path;

	if (!tuple)
		return;
	if ((path = own_path(tuple)) != NULL)
	{
		if (!path_may_have(path, function.needed_schema))
			return;
		function.needed_schema = InvalidOid;
	}
	form = (Form_pg_proc) GETSTRUCT(tuple);
	add_dependents(search, &function);
	add_mentions(search, &function, NameStr(form->proname), form->pronamespace);
}

static void
visit_view(Search *search, const Caller *view)
{
	char *name = get_rel_name(view->object);
	Label *label = name ? label_read(view->object) : NULL;

	if (!name)
		return;
	if (label &&
		(!label->options.search_path ||
		 path_may_have(label->options.search_path, view->needed_schema)))
		search->caches = lappend_oid(search->caches, view->object);
	add_dependents(search, view);
	add_mentions(search, view, name, get_rel_namespace(view->object));
}

static void
visit(Search *search, const Caller *caller)
{
	if (caller->class == ProcedureRelationId)
		visit_function(search, *caller);
	else if (caller->class == RelationRelationId)
		visit_view(search, caller);
	else
	{
		add_dependents(search, caller);
		add_mentions(search, caller,
					 caller->class == OperatorRelationId ?
						 get_opname(caller->object) :
						 NULL,
					 InvalidOid);
	}
}

/* Takes and returns lists of OIDs.  A cache's source may be listed twice. */
List *
callers_find_caches(List *views, List *functions)
{
	HASHCTL control = {.keysize = sizeof(Caller),
					   .entrysize = sizeof(Caller),
					   .hcxt = CurrentMemoryContext};
	HASHCTL name_control = {.keysize = NAMEDATALEN,
							.entrysize = sizeof(NameEntry),
							.hcxt = CurrentMemoryContext};
	Search search = {0};
	ListCell *cell;

	if ((views == NIL && functions == NIL) || !label_any_exists())
		return NIL;
	search.bodies = read_bodies();
	search.names = hash_create("cachethru called names", 16, &name_control,
							   HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	search.seen = hash_create("cachethru callers", 16, &control,
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, views)
		add_caller(&search, RelationRelationId, lfirst_oid(cell), InvalidOid);
	foreach(cell, functions)
		add_caller(&search, ProcedureRelationId, lfirst_oid(cell), InvalidOid);

	for (int i = 0; i < list_length(search.queue); i++)
	{
		CHECK_FOR_INTERRUPTS();
		visit(&search, list_nth(search.queue, i));
	}
	return search.caches;
}
