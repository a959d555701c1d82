/*
 * types.h
 *		What a value's text or JSON depends on, besides the value.
 */
#ifndef CACHETHRU_TYPES_H
#define CACHETHRU_TYPES_H

#include "catalog/analysis.h"

typedef enum TypeTrait
{
	/* Settings that its output follows. */
	TRAIT_TIME_ZONE = 1 << 0,
	TRAIT_DATE_STYLE = 1 << 1,
	TRAIT_INTERVAL_STYLE = 1 << 2,
	TRAIT_FLOAT_DIGITS = 1 << 3,
	TRAIT_BYTEA_OUTPUT = 1 << 4,
	TRAIT_MONETARY = 1 << 5,

	/* Its output depends on things that nothing stamps, as regclass's does. */
	TRAIT_PRINTS_CATALOG = 1 << 6,

	/* So does its input: 'today' is a date. */
	TRAIT_PARSES_UNSTABLY = 1 << 7
} TypeTrait;

#define TRAIT_SETTINGS (TRAIT_PRINTS_CATALOG - 1)

extern int type_traits(Analysis *analysis, Oid type);
extern void type_check_printing(Analysis *analysis, Oid type);
extern void type_check_parsing(Analysis *analysis, Oid type);

#endif
