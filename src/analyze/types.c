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
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "analyze/builtins.h"
#include "analyze/types.h"

static bool
is_immutable_c(Oid function)
{
	return func_volatile(function) == PROVOLATILE_IMMUTABLE &&
		   function_is_in_c(function);
}

/*
 * A user-defined type's cast function to json, which to_json() prefers to its
 * text.  Returns InvalidOid if there is none.
 */
Oid
type_json_cast(Oid type)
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
 * A row of NULLs, whose header shows how every datum of the row type begins
 * after its length.  Recent releases put a version of the type there, so we let
 * heap_form_tuple() make it.
 */
HeapTupleHeader
type_row_header(TupleDesc desc)
{
	bool *nulls = memset(palloc(desc->natts), true, desc->natts);

	return heap_form_tuple(desc, palloc0(sizeof(Datum) * desc->natts), nulls)
		->t_data;
}

static List *add_parts(List *parts, Oid type, RowTypeLookup lookup,
					   void *argument);

static List *
add_fields(List *parts, Oid type, RowTypeLookup lookup, void *argument)
{
	TupleDesc desc =
		lookup ? lookup(type, argument) : lookup_rowtype_tupdesc_copy(type, -1);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(desc, i);

		if (!field->attisdropped)
			parts = add_parts(parts, field->atttypid, lookup, argument);
	}
	FreeTupleDesc(desc);
	return parts;
}

static List *
add_parts(List *parts, Oid type, RowTypeLookup lookup, void *argument)
{
	check_stack_depth();
	if (!OidIsValid(type) || list_member_oid(parts, type))
		return parts;
	parts = lappend_oid(parts, type);
	switch (get_typtype(type))
	{
		case TYPTYPE_COMPOSITE:
			return add_fields(parts, type, lookup, argument);
		case TYPTYPE_DOMAIN:
			return add_parts(parts, getBaseType(type), lookup, argument);
		case TYPTYPE_RANGE:
			return add_parts(parts, get_range_subtype(type), lookup, argument);
		case TYPTYPE_MULTIRANGE:
			return add_parts(parts, get_multirange_range(type), lookup,
							 argument);
		default:
			return add_parts(parts, get_element_type(type), lookup, argument);
	}
}

/* The OIDs of a type and of all the types that its values are made of. */
List *
type_parts(Oid type, RowTypeLookup lookup, void *argument)
{
	return add_parts(NIL, type, lookup, argument);
}

/* Is it an extension's type, whose input may follow any setting? */
bool
type_has_unknown_input(Oid type)
{
	return type >= FirstGenbkiObjectId && is_scalar(type) &&
		   (base_type_traits(type) & TRAIT_PARSES_UNSTABLY);
}

/* The TypeTraits of a type and all its parts. */
int
type_traits(Oid type, RowTypeLookup lookup, void *argument)
{
	List *parts = type_parts(type, lookup, argument);
	int traits = 0;
	ListCell *cell;

	foreach(cell, parts)
	{
		Oid cast = type_json_cast(lfirst_oid(cell));

		if (is_scalar(lfirst_oid(cell)))
			traits |= base_type_traits(lfirst_oid(cell));
		if (OidIsValid(cast))
			traits |=
				is_immutable_c(cast) ? TRAIT_SETTINGS : TRAIT_PRINTS_CATALOG;
	}
	list_free(parts);
	return traits;
}
