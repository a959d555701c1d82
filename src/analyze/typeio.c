/*
 * typeio.c
 *		Analysis of conversions between values and text, JSON or XML.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "analyze/functions.h"
#include "analyze/operators.h"
#include "analyze/queries.h"
#include "analyze/typeio.h"
#include "analyze/types.h"

/* The source turns a value of this type into text, JSON or XML. */
void
typeio_visit_output(Walker *walker, Oid type)
{
	int traits = walker_type_traits(walker, type);
	ListCell *cell;

	if (type == RECORDOID || type == RECORDARRAYOID)
	{
		walker->prints_records = true;
		walker->input_count++;
	}
	if (traits & TRAIT_SETTINGS)
		walker->input_count++;
	walker->result->reads_time_settings |= (traits & TRAIT_TIME_SETTINGS) != 0;
	if (!(traits & TRAIT_PRINTS_CATALOG))
		return;
	walker_needs_ttl(walker, "depends on the catalogs through the text of type",
					 format_type_be(type));
	walker->result->reads_role = walker->result->reads_search_path = true;

	foreach(cell, walker_type_parts(walker, type))
	{
		Oid cast = type_json_cast(lfirst_oid(cell));

		if (OidIsValid(cast))
			functions_visit(walker, cast, NULL, (EffectiveRoles){0});
	}
}

/*
 * Visit what an input function calls: the constraints of domains, and the
 * comparison of a range's bounds.
 */
void
typeio_visit_checks(Walker *walker, Oid type, EffectiveRoles roles)
{
	ListCell *cell;

	foreach(cell, walker_type_parts(walker, type))
	{
		if (get_typtype(lfirst_oid(cell)) == TYPTYPE_DOMAIN)
			queries_visit_domain(walker, lfirst_oid(cell), roles);
		else if (type_is_range(lfirst_oid(cell)))
			operators_visit_type(walker, lfirst_oid(cell), roles);
	}
}

/* The source makes a value of this type out of text that it has read. */
void
typeio_visit_input(Walker *walker, Oid type, EffectiveRoles roles)
{
	int traits = walker_type_traits(walker, type);

	typeio_visit_checks(walker, type, roles);
	if (traits & (TRAIT_TIME_SETTINGS | TRAIT_MONETARY | TRAIT_PARSES_UNSTABLY))
		walker->input_count++;
	walker->result->reads_time_settings |=
		(traits & (TRAIT_TIME_SETTINGS | TRAIT_PARSES_UNSTABLY)) != 0;
	if (!(traits & TRAIT_PARSES_UNSTABLY))
		return;
	if (walker->result->source.options->is_exact)
		walker_refuse(walker, ERRCODE_FEATURE_NOT_SUPPORTED,
					  "For dates and times use to_date() or to_timestamp(), "
					  "which do not take 'now' or 'today'. Otherwise use "
					  "consistency => 'ttl'.",
					  "it converts text to %s, which can read the clock or "
					  "the catalogs",
					  format_type_be(type));
	typeio_visit_output(walker, type);
}
