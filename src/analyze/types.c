/*
 * types.c
 *		What a value's text or JSON depends on, besides the value.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "analyze/functions.h"
#include "analyze/operators.h"
#include "analyze/queries.h"
#include "analyze/types.h"
#include "shmem/hash.h"

static bool
is_immutable_c(Oid function)
{
	return func_volatile(function) == PROVOLATILE_IMMUTABLE &&
		   functions_is_in_c(function);
}

/* to_json() prefers a user-defined type's cast to json over its text. */
static Oid
json_cast(Oid type)
{
	Oid cast;

	if (type < FirstNormalObjectId || type_is_rowtype(type) ||
		type_is_array(type) || get_typtype(type) == TYPTYPE_DOMAIN ||
		find_coercion_pathway(JSONOID, type, COERCION_EXPLICIT, &cast) !=
			COERCION_PATH_FUNC)
		return InvalidOid;
	return cast;
}

static inline bool
is_scalar(Oid type)
{
	return get_typtype(type) == TYPTYPE_BASE && !type_is_array(type);
}

static int
base_type_traits(Oid type)
{
	Oid input;
	Oid output;
	Oid io_parameter;
	bool is_varlena;
	int traits;

	switch (type)
	{
		case TIMESTAMPTZOID:
			return TRAIT_TIME_ZONE | TRAIT_DATE_STYLE | TRAIT_PARSES_UNSTABLY;
		case TIMESTAMPOID:
		case DATEOID:
			return TRAIT_DATE_STYLE | TRAIT_PARSES_UNSTABLY;
		case TIMEOID:
		case TIMETZOID:
			return TRAIT_PARSES_UNSTABLY;
		case INTERVALOID:
			return TRAIT_INTERVAL_STYLE;
		case FLOAT4OID:
		case FLOAT8OID:
			return TRAIT_FLOAT_DIGITS;
		case BYTEAOID:
			return TRAIT_BYTEA_OUTPUT;
		case MONEYOID:
			return TRAIT_MONETARY;
		case XMLOID:
			return 0;
		default:
			break;
	}

	/* An extension's type may print floats or dates, whatever its label. */
	if (type >= FirstGenbkiObjectId)
		traits = TRAIT_SETTINGS;
	else
		traits = TypeCategory(type) == TYPCATEGORY_GEOMETRIC ?
					 TRAIT_FLOAT_DIGITS :
					 0;
	getTypeInputInfo(type, &input, &io_parameter);
	getTypeOutputInfo(type, &output, &is_varlena);
	if (!is_immutable_c(input))
		traits |= TRAIT_PARSES_UNSTABLY;
	if (!is_immutable_c(output))
		traits |= TRAIT_PRINTS_CATALOG;
	return traits;
}

/*
 * How every datum of a row type begins, after its length.  Recent releases put
 * a version of the type there, so it is not ours to make up.
 */
HeapTupleHeader
type_row_header(TupleDesc desc)
{
	bool *nulls = memset(palloc(desc->natts), true, desc->natts);

	return heap_form_tuple(desc, palloc0(sizeof(Datum) * desc->natts), nulls)
		->t_data;
}

static List *add_parts(Analysis *analysis, List *parts, Oid type);

/* A composite type can gain or rename a field beneath a stored row. */
static List *
add_fields(Analysis *analysis, List *parts, Oid type)
{
	Oid relid = get_typ_typrelid(type);
	TupleDesc desc;

	if (!list_member_oid(analysis->relations, relid))
		analysis->related = list_append_unique_oid(analysis->related, relid);

	desc = lookup_rowtype_tupdesc_copy(type, -1);
	analysis_fingerprint(
		analysis, hash_step_bytes(0, type_row_header(desc),
								  offsetof(HeapTupleHeaderData, t_infomask2)));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(desc, i);

		analysis_fingerprint(
			analysis,
			hash_step_string(field->atttypid, NameStr(field->attname)));
		analysis_fingerprint(analysis,
							 hash_step(field->attcollation, field->atttypmod));
		if (!field->attisdropped)
			parts = add_parts(analysis, parts, field->atttypid);
	}
	FreeTupleDesc(desc);
	return parts;
}

static List *
add_parts(Analysis *analysis, List *parts, Oid type)
{
	check_stack_depth();
	if (!OidIsValid(type) || list_member_oid(parts, type))
		return parts;
	parts = lappend_oid(parts, type);
	switch (get_typtype(type))
	{
		case TYPTYPE_COMPOSITE:
			return add_fields(analysis, parts, type);
		case TYPTYPE_DOMAIN:
			return add_parts(analysis, parts, getBaseType(type));
		case TYPTYPE_RANGE:
			return add_parts(analysis, parts, get_range_subtype(type));
		case TYPTYPE_MULTIRANGE:
			return add_parts(analysis, parts, get_multirange_range(type));
		default:
			return add_parts(analysis, parts, get_element_type(type));
	}
}

/*
 * A type, and all those that its values are made of.  Also makes the analysis
 * depend on the shape of the composites among them.
 */
List *
type_parts(Analysis *analysis, Oid type)
{
	return add_parts(analysis, NIL, type);
}

/* Is it an extension's type, whose input may follow any setting? */
bool
type_has_unknown_input(Oid type)
{
	return type >= FirstGenbkiObjectId && is_scalar(type) &&
		   (base_type_traits(type) & TRAIT_PARSES_UNSTABLY);
}

int
type_traits(Analysis *analysis, Oid type)
{
	List *parts = type_parts(analysis, type);
	int traits = 0;
	ListCell *cell;

	foreach(cell, parts)
	{
		Oid cast = json_cast(lfirst_oid(cell));

		if (is_scalar(lfirst_oid(cell)))
			traits |= base_type_traits(lfirst_oid(cell));
		if (OidIsValid(cast))
			traits |=
				is_immutable_c(cast) ? TRAIT_SETTINGS : TRAIT_PRINTS_CATALOG;
	}
	list_free(parts);
	return traits;
}

/* The source turns a value of this type into text, JSON or XML. */
void
type_check_printing(Analysis *analysis, Oid type)
{
	int traits = type_traits(analysis, type);
	ListCell *cell;

	if (type == RECORDOID || type == RECORDARRAYOID)
	{
		analysis->prints_records = true;
		analysis->input_count++;
	}
	if (traits & TRAIT_SETTINGS)
		analysis->input_count++;
	analysis->reads_time_settings |= (traits & TRAIT_TIME_SETTINGS) != 0;
	if (!(traits & TRAIT_PRINTS_CATALOG))
		return;
	analysis_needs_ttl(analysis,
					   "depends on the catalogs through the text of type",
					   format_type_be(type));
	analysis->reads_role = analysis->reads_search_path = true;

	foreach(cell, type_parts(analysis, type))
	{
		Oid cast = json_cast(lfirst_oid(cell));

		if (OidIsValid(cast))
			functions_visit(analysis, cast, NULL, (Actor){0});
	}
}

/* An input function checks domains, and compares the bounds of ranges. */
void
type_visit_checks(Analysis *analysis, Oid type, Actor actor)
{
	ListCell *cell;

	foreach(cell, type_parts(analysis, type))
	{
		if (get_typtype(lfirst_oid(cell)) == TYPTYPE_DOMAIN)
			queries_visit_domain(analysis, lfirst_oid(cell), actor);
		else if (type_is_range(lfirst_oid(cell)))
			operators_visit_type(analysis, lfirst_oid(cell), actor);
	}
}

/* The source makes a value of this type out of text that it has read. */
void
type_check_parsing(Analysis *analysis, Oid type, Actor actor)
{
	int traits = type_traits(analysis, type);

	type_visit_checks(analysis, type, actor);
	if (traits & (TRAIT_TIME_SETTINGS | TRAIT_MONETARY | TRAIT_PARSES_UNSTABLY))
		analysis->input_count++;
	analysis->reads_time_settings |=
		(traits & (TRAIT_TIME_SETTINGS | TRAIT_PARSES_UNSTABLY)) != 0;
	if (!(traits & TRAIT_PARSES_UNSTABLY))
		return;
	if (analysis->source.options->is_exact)
		analysis_refuse(analysis, ERRCODE_FEATURE_NOT_SUPPORTED,
						"For dates and times use to_date() or to_timestamp(), "
						"which do not take 'now' or 'today'. Otherwise use "
						"consistency => 'ttl'.",
						"it converts text to %s, which can read the clock or "
						"the catalogs",
						format_type_be(type));
	type_check_printing(analysis, type);
}
