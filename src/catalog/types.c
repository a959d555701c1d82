/*
 * types.c
 *		What a value's text or JSON depends on, besides the value.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "catalog/types.h"
#include "shmem/hash.h"

static bool
is_immutable_c(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool result;

	if (!HeapTupleIsValid(tuple))
		return false;
	form = (Form_pg_proc) GETSTRUCT(tuple);
	result =
		form->provolatile == PROVOLATILE_IMMUTABLE &&
		(form->prolang == ClanguageId || form->prolang == INTERNALlanguageId);
	ReleaseSysCache(tuple);
	return result;
}

/* to_json() prefers a user-defined type's cast to json over its text. */
static int
json_cast_traits(Oid type)
{
	Oid cast;

	if (type < FirstNormalObjectId ||
		find_coercion_pathway(JSONOID, type, COERCION_EXPLICIT, &cast) !=
			COERCION_PATH_FUNC)
		return 0;
	return is_immutable_c(cast) ? TRAIT_SETTINGS : TRAIT_PRINTS_CATALOG;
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

/* A composite type can gain or rename a field beneath a stored row. */
static int
composite_traits(Analysis *analysis, Oid type)
{
	Oid relid = get_typ_typrelid(type);
	TupleDesc desc;
	int traits = 0;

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
			traits |= type_traits(analysis, field->atttypid);
	}
	FreeTupleDesc(desc);
	return traits;
}

/* Also makes the analysis depend on the shape of any composite inside. */
int
type_traits(Analysis *analysis, Oid type)
{
	check_stack_depth();
	switch (get_typtype(type))
	{
		case TYPTYPE_COMPOSITE:
			return composite_traits(analysis, type);
		case TYPTYPE_DOMAIN:
			return type_traits(analysis, getBaseType(type)) |
				   TRAIT_PARSES_UNSTABLY;
		case TYPTYPE_RANGE:
			return type_traits(analysis, get_range_subtype(type)) |
				   json_cast_traits(type);
		case TYPTYPE_MULTIRANGE:
			return type_traits(analysis, get_multirange_range(type)) |
				   json_cast_traits(type);
		case TYPTYPE_ENUM:
			return json_cast_traits(type);
		case TYPTYPE_BASE:
			if (type_is_array(type))
				return type_traits(analysis, get_element_type(type));
			return base_type_traits(type) | json_cast_traits(type);
		default:
			return 0;
	}
}

/* The source turns a value of this type into text, JSON or XML. */
void
type_check_printing(Analysis *analysis, Oid type)
{
	int traits = type_traits(analysis, type);

	analysis->prints_records |= type == RECORDOID || type == RECORDARRAYOID;
	analysis->reads_time_settings |= (traits & TRAIT_TIME_SETTINGS) != 0;
	if (!(traits & TRAIT_PRINTS_CATALOG))
		return;
	analysis_needs_ttl(analysis,
					   "depends on the catalogs through the text of type",
					   format_type_be(type));
	analysis->reads_role = analysis->reads_search_path = true;
}

/* The source makes a value of this type out of text that it has read. */
void
type_check_parsing(Analysis *analysis, Oid type)
{
	int traits = type_traits(analysis, type);

	analysis->reads_time_settings |=
		(traits & (TRAIT_TIME_SETTINGS | TRAIT_PARSES_UNSTABLY)) != 0;
	if (!(traits & TRAIT_PARSES_UNSTABLY))
		return;
	if (analysis->label->options.is_exact)
		analysis_refuse(analysis, ERRCODE_FEATURE_NOT_SUPPORTED,
						"For dates and times use to_date() or to_timestamp(), "
						"which do not take 'now' or 'today'. Otherwise use "
						"consistency => 'ttl'.",
						"it converts text to %s, which can read the clock or "
						"the catalogs",
						format_type_be(type));
	type_check_printing(analysis, type);
}
