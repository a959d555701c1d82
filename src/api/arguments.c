/*
 * arguments.c
 *		The source and key arguments that the SQL functions share.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "storage/sinval.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "api/arguments.h"
#include "load/latelocks.h"

#define MAX_BATCH_SIZE 1000000

#define KNOWN_NAMES 64

/* What a name meant, until any relation is created, renamed or dropped. */
typedef struct KnownName
{
	uint64 changes; /* catalog_changes->all at the time */
	Oid role;
	Oid relid;
	Size length;
	char name[2 * NAMEDATALEN];
	char search_path[2 * NAMEDATALEN];
} KnownName;

static void
require_source(FunctionCallInfo fcinfo)
{
	if (PG_ARGISNULL(0))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the source of a cache cannot be null"),
						errhint("Name a table or a view.")));
}

/* The first argument, as a regclass. */
Oid
arguments_relation(FunctionCallInfo fcinfo)
{
	require_source(fcinfo);
	if (get_rel_relkind(PG_GETARG_OID(0)) == '\0')
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_TABLE),
						errmsg("relation with OID %u does not exist",
							   PG_GETARG_OID(0)),
						errhint("Name a table or a view.")));
	return PG_GETARG_OID(0);
}

void
arguments_require_owner(Oid relid)
{
	if (!compat_owns_relation(relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER,
					   get_relkind_objtype(get_rel_relkind(relid)),
					   get_rel_name(relid));
}

/* While we wait for the lock, the name may pass to another relation. */
static Oid
resolve_and_lock(const text *name, bool *is_late)
{
	Datum string = CStringGetDatum(text_to_cstring(name));

	for (Oid locked = InvalidOid;;)
	{
		uint64 messages = SharedInvalidMessageCounter;
		Oid relid = DatumGetObjectId(DirectFunctionCall1(regclassin, string));

		if (relid == locked)
			return relid;
		*is_late |= reader_lock(relid);
		if (messages == SharedInvalidMessageCounter)
			return relid;
		locked = relid;
	}
}

/*
 * Remembers what names resolve to, since resolving one would take a third of a
 * single lookup's time.  Sets *is_late if the lock was not held already.
 */
static Oid
lock_by_name(const text *name, bool *is_late)
{
	static KnownName known_names[KNOWN_NAMES];
	Size length = VARSIZE_ANY_EXHDR(name);
	KnownName *known;

	if (length >= sizeof(known->name) ||
		strlen(namespace_search_path) >= sizeof(known->search_path))
		return resolve_and_lock(name, is_late);
	known = &known_names[hash_bytes((const uint8 *) VARDATA_ANY(name),
									(int) length) %
						 KNOWN_NAMES];
	if (known->changes == catalog_changes->all && known->role == GetUserId() &&
		known->length == length &&
		memcmp(known->name, VARDATA_ANY(name), length) == 0 &&
		strcmp(known->search_path, namespace_search_path) == 0)
	{
		*is_late |= reader_lock(known->relid);
		if (known->changes == catalog_changes->all)
			return known->relid;
	}

	known->changes = 0;
	known->relid = resolve_and_lock(name, is_late);
	known->role = GetUserId();
	known->length = length;
	memcpy(known->name, VARDATA_ANY(name), length);
	strlcpy(known->search_path, namespace_search_path,
			sizeof(known->search_path));
	known->changes = catalog_changes->all;
	return known->relid;
}

static Oid
lock_by_row_type(Oid type, bool *is_late)
{
	Oid relid = get_typ_typrelid(type);

	if (!OidIsValid(relid))
		ereport(
			ERROR,
			(errcode(ERRCODE_WRONG_OBJECT_TYPE),
			 errmsg("a value of type %s does not name a cache's source",
					format_type_be(type)),
			 errhint("Pass the source's name as text, as in 'users', or its "
					 "row type, as in NULL::users.")));
	*is_late = reader_lock(relid);
	return relid;
}

static bool
source_is_constant(const FmgrInfo *caller)
{
	return caller->fn_expr && IsA(caller->fn_expr, FuncExpr) &&
		   IsA(linitial(((FuncExpr *) caller->fn_expr)->args), Const);
}

static void
remember_name(CallSite *site, FunctionCallInfo fcinfo)
{
	MemoryContext old = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	text *outdated = site->source_name;

	site->source_name = PG_GETARG_TEXT_P_COPY(0);
	MemoryContextSwitchTo(old);
	if (outdated)
		pfree(outdated);
}

/* The slow half of arguments_site(). */
pg_noinline CallSite *
arguments_open_site(FunctionCallInfo fcinfo, Form form)
{
	FmgrInfo *caller = fcinfo->flinfo;
	CallSite *site = caller->fn_extra;
	bool is_late = false; /* the statement's plan did not lock the source */
	Oid relid;

	if (!site)
		site = caller->fn_extra =
			MemoryContextAllocZero(caller->fn_mcxt, sizeof(CallSite));
	site->epoch = 0;
	site->only_input = NULL;

	if (form == FORM_ROWS)
		relid = lock_by_row_type(get_fn_expr_argtype(caller, 0), &is_late);
	else
	{
		require_source(fcinfo);
		if (!source_is_constant(caller))
		{
			remember_name(site, fcinfo);
			is_late = true;
		}
		relid = lock_by_name(PG_GETARG_TEXT_PP(0), &is_late);
	}

	site->reader = reader_open(relid);

	/* A lock taken after the snapshot needs a check for DDL (invariant 16). */
	site->is_outdated = is_late && latelocks_source_changed(
									   &site->reader->definition->analysis);
	site->epoch = site->reader->inputs.epoch;
	site->verdict_number = site->reader->verdict_number;
	return site;
}

static void
require_key_count(const Analysis *analysis, int given, const char *hint)
{
	if (given != analysis->source.key_count)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg_plural(
							"the cache on \"%s\" has %d key column, not %d",
							"the cache on \"%s\" has %d key columns, not %d",
							analysis->source.key_count, analysis->source.name,
							analysis->source.key_count, given),
						errhint("%s", hint)));
}

static Elements
open_elements(FunctionCallInfo fcinfo, int argument)
{
	Elements elements = {0};
	AnyArrayType *array;

	if (PG_ARGISNULL(argument))
		return elements;
	array = PG_GETARG_ANY_ARRAY_P(argument);
	elements.count = ArrayGetNItems(AARR_NDIM(array), AARR_DIMS(array));
	elements.type = AARR_ELEMTYPE(array);
	get_typlenbyvalalign(elements.type, &elements.length, &elements.by_value,
						 &elements.alignment);
	array_iter_setup(&elements.position, array);
	return elements;
}

static inline void
set_from_element(Lookup *lookup, KeyInput *input, Elements *elements)
{
	bool isnull;
	Datum value = array_iter_next(&elements->position, &isnull,
								  elements->next++, elements->length,
								  elements->by_value, elements->alignment);

	key_set(lookup, input, value, isnull);
}

/* The arguments after the source, as one key. */
pg_noinline void
arguments_key(FunctionCallInfo fcinfo, Reader *reader, Lookup *lookup)
{
	const Analysis *analysis = &reader->definition->analysis;
	int listed = PG_NARGS() - 1;
	Elements elements = {0};

	if (get_fn_expr_variadic(fcinfo->flinfo))
		elements = open_elements(fcinfo, listed--);
	require_key_count(analysis, listed + elements.count,
					  "Give one value for each column that cache_definitions "
					  "lists as its key.");

	key_begin(lookup, analysis->source.key_count);
	for (int part = 0; part < listed; part++)
		key_set(lookup,
				key_input(reader, part,
						  get_fn_expr_argtype(fcinfo->flinfo, part + 1)),
				PG_GETARG_DATUM(part + 1), PG_ARGISNULL(part + 1));
	for (int part = listed; part < analysis->source.key_count; part++)
		set_from_element(lookup, key_input(reader, part, elements.type),
						 &elements);
}

/* The second argument, as an array of one-column keys. */
Elements
arguments_key_array(FunctionCallInfo fcinfo, const Reader *reader)
{
	Elements elements = open_elements(fcinfo, 1);

	require_key_count(&reader->definition->analysis, 1,
					  "A batch takes one-column keys. For others, call "
					  "cache_get() or cache_rows() for each key.");
	if (elements.count > MAX_BATCH_SIZE)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("a batch cannot have more than %d keys",
							   MAX_BATCH_SIZE),
						errhint("Split it into several.")));
	return elements;
}

Lookup *
arguments_next_keys(Elements *keys, Reader *reader, int count)
{
	KeyInput *input = count > 0 ? key_input(reader, 0, keys->type) : NULL;
	Lookup *lookups = palloc(sizeof(Lookup) * count);

	Assert(keys->next + count <= keys->count);
	for (int i = 0; i < count; i++)
	{
		key_begin(&lookups[i], 1);
		set_from_element(&lookups[i], input, keys);
	}
	return lookups;
}
