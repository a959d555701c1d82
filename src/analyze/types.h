/*
 * types.h
 *		What a value's text or JSON depends on, besides the value.
 */
#ifndef CACHETHRU_TYPES_H
#define CACHETHRU_TYPES_H

#include "access/htup.h"

#include "analyze/analysis.h"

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

	/* Its output depends on things that nothing stamps, as regclass's does. */
	TRAIT_PRINTS_CATALOG = 1 << 8,

	/* So does its input: 'today' is a date. */
	TRAIT_PARSES_UNSTABLY = 1 << 9
} TypeTrait;

#define TRAIT_SETTINGS (TRAIT_ABBREVIATIONS - 1)

/*
 * Drivers set these in different ways, so a view follows them only if it is
 * seen to use them.  It follows all the others regardless.
 */
#define TRAIT_TIME_SETTINGS \
	(TRAIT_TIME_ZONE | TRAIT_DATE_STYLE | TRAIT_INTERVAL_STYLE | \
	 TRAIT_ABBREVIATIONS)

extern HeapTupleHeader type_row_header(TupleDesc desc);
extern List *type_parts(Analysis *analysis, Oid type);
extern bool type_has_unknown_input(Oid type);
extern int type_traits(Analysis *analysis, Oid type);
extern void type_check_printing(Analysis *analysis, Oid type);
extern void type_check_parsing(Analysis *analysis, Oid type, Actor actor);
extern void type_visit_checks(Analysis *analysis, Oid type, Actor actor);

#endif
