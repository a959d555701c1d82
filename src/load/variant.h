/*
 * variant.h
 *		Digests of the role and settings that a result depends on.
 */
#ifndef CACHETHRU_VARIANT_H
#define CACHETHRU_VARIANT_H

#include "lib/stringinfo.h"

#include "analyze/analysis.h"

/* Some settings, their values when last read, and the digest of those. */
typedef struct SettingsMemo
{
	int traits; /* which settings; see types.h */
	StringInfoData values;
	uint64 digest;
} SettingsMemo;

typedef struct Variants
{
	const Analysis *analysis;
	bool are_many; /* if not, all callers share a key's entry */
	SettingsMemo of_rows;
	SettingsMemo of_json;
} Variants;

extern void variant_init(Variants *variants, const Analysis *analysis);
extern List *variant_setting_names(const Variants *variants);
extern uint64 variant_of_rows(Variants *variants);
extern uint64 variant_of_json(Variants *variants);
extern uint64 variant_of_usual_settings(void);

#endif
