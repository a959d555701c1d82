/*
 * types.h
 *		What a value's text or JSON depends on, besides the value.
 */
#ifndef CACHETHRU_TYPES_H
#define CACHETHRU_TYPES_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "nodes/pg_list.h"

typedef enum TypeTrait
{
	/* Settings that its output follows. */
	TRAIT_TIME_ZONE = 1 << 0,
	TRAIT_DATE_STYLE = 1 << 1,
	TRAIT_INTERVAL_STYLE = 1 << 2,
	TRAIT_FLOAT_DIGITS = 1 << 3,
	TRAIT_BYTEA_OUTPUT = 1 << 4,
	TRAIT_MONETARY = 1 << 5,

	/* No type has these: settings that only expressions follow. */
	TRAIT_ABBREVIATIONS = 1 << 6,
	TRAIT_EXPRESSIONS = 1 << 7,

	/* Its output depends on the catalogs, as regclass's does. */
	TRAIT_PRINTS_CATALOG = 1 << 8,

	/* Its input depends on the catalogs or the clock: 'today' is a date. */
	TRAIT_PARSES_UNSTABLY = 1 << 9
} TypeTrait;

#define TRAIT_SETTINGS (TRAIT_ABBREVIATIONS - 1)

/*
 * Client drivers set these in different ways, so entries vary by them only if
 * the source is seen to use them.  They vary by the other settings if it has
 * any expression at all.
 */
#define TRAIT_TIME_SETTINGS \
	(TRAIT_TIME_ZONE | TRAIT_DATE_STYLE | TRAIT_INTERVAL_STYLE | \
	 TRAIT_ABBREVIATIONS)

/*
 * Returns a copy of a composite type's descriptor.  A caller passes one to
 * learn of the composite types that are looked into, or else NULL.
 */
typedef TupleDesc (*RowTypeLookup)(Oid type, void *argument);

extern List *type_parts(Oid type, RowTypeLookup lookup, void *argument);
extern int type_traits(Oid type, RowTypeLookup lookup, void *argument);
extern Oid type_json_cast(Oid type);
extern bool type_has_unknown_input(Oid type);
extern HeapTupleHeader type_row_header(TupleDesc desc);

#endif
