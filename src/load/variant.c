/*
 * variant.c
 *		Digests of the role and settings that a result depends on.
 *
 * Any role can change these settings, and even IMMUTABLE code obeys some of
 * them, so every view keeps its entries apart by all of them.  They can change
 * within a statement, and are therefore read on each call, from their
 * variables.
 *
 * A collision would serve one tenant's rows to another, and tenants choose the
 * text.  Hence a keyed cryptographic hash, computed when the settings change.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "common/cryptohash.h"
#include "common/sha2.h"
#include "miscadmin.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "pgtime.h"
#include "tsearch/ts_cache.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/pg_locale.h"
#include "utils/xml.h"

#include "analyze/types.h"
#include "load/tempnames.h"
#include "load/variant.h"
#include "shmem/segment.h"

typedef enum Variable
{
	VARIABLE_INT,
	VARIABLE_BOOL,
	VARIABLE_STRING,
	VARIABLE_ZONE,
	VARIABLE_FLOAT_DIGITS,
	VARIABLE_PRIVATE
} Variable;

typedef struct Setting
{
	const char *name;
	int trait;
	Variable kind;
	const void *variable;
} Setting;

static const Setting usual_settings[] = {
	{"TimeZone", TRAIT_TIME_ZONE, VARIABLE_ZONE, NULL},
	{"DateStyle", TRAIT_DATE_STYLE, VARIABLE_INT, &DateStyle},
	{"DateStyle", TRAIT_DATE_STYLE, VARIABLE_INT, &DateOrder},
	{"IntervalStyle", TRAIT_INTERVAL_STYLE, VARIABLE_INT, &IntervalStyle},
	{"extra_float_digits", TRAIT_FLOAT_DIGITS, VARIABLE_FLOAT_DIGITS, NULL},
	{"bytea_output", TRAIT_BYTEA_OUTPUT, VARIABLE_INT, &bytea_output},
	{"lc_monetary", TRAIT_MONETARY, VARIABLE_STRING, &locale_monetary},
	{"timezone_abbreviations", TRAIT_ABBREVIATIONS, VARIABLE_PRIVATE, NULL},
	{"lc_numeric", TRAIT_EXPRESSIONS, VARIABLE_STRING, &locale_numeric},
	{"lc_time", TRAIT_EXPRESSIONS, VARIABLE_STRING, &locale_time},
	{"default_text_search_config", TRAIT_EXPRESSIONS, VARIABLE_STRING,
	 &TSCurrentConfig},
	{"xmlbinary", TRAIT_EXPRESSIONS, VARIABLE_INT, &xmlbinary},
	{"xmloption", TRAIT_EXPRESSIONS, VARIABLE_INT, &xmloption},

	{"array_nulls", TRAIT_EXPRESSIONS, VARIABLE_BOOL, &Array_nulls},
	{"quote_all_identifiers", TRAIT_EXPRESSIONS, VARIABLE_BOOL,
	 &quote_all_identifiers},
	{"standard_conforming_strings", TRAIT_EXPRESSIONS, VARIABLE_BOOL,
	 &standard_conforming_strings},
	{"backslash_quote", TRAIT_EXPRESSIONS, VARIABLE_INT, &backslash_quote},
	{"transform_null_equals", TRAIT_EXPRESSIONS, VARIABLE_BOOL,
	 &Transform_null_equals},
};

static StringInfoData scratch;
static SettingsMemo all_usual_settings;

static void
init_memo(SettingsMemo *memo, int traits)
{
	initStringInfo(&memo->values);
	memo->traits = traits;
}

void
variant_init(Variants *variants, const Analysis *analysis)
{
	int traits = 0;

	if (analysis->runs_code || analysis->reads_foreign)
		traits = (TRAIT_SETTINGS | TRAIT_EXPRESSIONS) & ~TRAIT_TIME_SETTINGS;
	if (traits != 0 && analysis->reads_time_settings)
		traits |= TRAIT_TIME_SETTINGS;
	variants->analysis = analysis;
	variants->are_many =
		traits != 0 || analysis->reads_role || analysis->settings != NIL;
	init_memo(&variants->of_rows, traits);
	init_memo(&variants->of_json, analysis->row_traits & TRAIT_SETTINGS);

	if (!scratch.data)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		initStringInfo(&scratch);
		init_memo(&all_usual_settings, ~0);
		MemoryContextSwitchTo(caller);
	}
}

/* The settings that a worker needs, to arrive at the caller's variant. */
List *
variant_setting_names(const Variants *variants)
{
	const Analysis *analysis = variants->analysis;
	List *names = analysis->reads_search_path ? list_make1("search_path") : NIL;
	ListCell *cell;

	for (Size i = 0; i < lengthof(usual_settings); i++)
	{
		if (usual_settings[i].trait & variants->of_rows.traits)
			names = lappend(names, (char *) usual_settings[i].name);
	}
	foreach(cell, analysis->settings)
		names = lappend(names, strVal(lfirst(cell)));
	return names;
}

static inline void
add_bytes(const void *bytes, int size)
{
	if (unlikely(scratch.len + size >= scratch.maxlen))
		enlargeStringInfo(&scratch, size);
	memcpy(scratch.data + scratch.len, bytes, size);
	scratch.len += size;
}

static inline void
add_string(const char *string)
{
	add_bytes(string, (int) strlen(string) + 1);
}

static inline void
add_integer(uint32 integer)
{
	add_bytes(&integer, sizeof(integer));
}

static pg_attribute_always_inline void
add_usual_setting(const Setting *setting)
{
	switch (setting->kind)
	{
		case VARIABLE_INT:
			add_integer(*(const int *) setting->variable);
			break;
		case VARIABLE_BOOL:
			add_integer(*(const bool *) setting->variable);
			break;
		case VARIABLE_STRING:
			add_string(*(char *const *) setting->variable);
			break;
		case VARIABLE_ZONE:
			add_string(pg_get_timezone_name(session_timezone));
			break;
		case VARIABLE_FLOAT_DIGITS:
			/*
			 * Drivers set extra_float_digits differently, but all values above
			 * zero print alike.
			 */
			add_integer(Min(extra_float_digits, 1));
			break;
		case VARIABLE_PRIVATE:
			add_string(GetConfigOption(setting->name, false, false));
			break;
	}
}

static pg_noinline void
begin_scratch(const SettingsMemo *memo)
{
	scratch.len = 0;

	/* Unrolled, this reads each variable directly. */
#pragma GCC unroll 32
	for (Size i = 0; i < lengthof(usual_settings); i++)
	{
		if (usual_settings[i].trait & memo->traits)
			add_usual_setting(&usual_settings[i]);
	}
}

static void
add_named_setting(const char *name)
{
	const char *value = GetConfigOption(name, true, false);

	add_integer(value != NULL);
	if (!value)
		return;
	add_string(value);

	/* Some roles get an error for this one, not its value. */
	if (GetConfigOptionFlags(name, true) & GUC_SUPERUSER_ONLY)
		add_integer(GetUserId());
}

static uint64
keyed_digest(const StringInfoData *text)
{
	pg_cryptohash_ctx *hash = pg_cryptohash_create(PG_SHA256);
	uint64 digest[PG_SHA256_DIGEST_LENGTH / sizeof(uint64)];

	if (pg_cryptohash_init(hash) < 0 ||
		pg_cryptohash_update(hash, (uint8 *) &segment_seed,
							 sizeof(segment_seed)) < 0 ||
		pg_cryptohash_update(hash, (uint8 *) text->data, text->len) < 0 ||
		pg_cryptohash_final(hash, (uint8 *) digest, sizeof(digest)) < 0)
		elog(ERROR, "could not hash settings: %s", pg_cryptohash_error(hash));
	pg_cryptohash_free(hash);
	return digest[0];
}

static pg_noinline uint64
digest_scratch(SettingsMemo *memo)
{
	if (memo->values.len != scratch.len ||
		memcmp(memo->values.data, scratch.data, scratch.len) != 0)
	{
		resetStringInfo(&memo->values);
		memo->digest = keyed_digest(&scratch);
		appendBinaryStringInfo(&memo->values, scratch.data, scratch.len);
	}
	return memo->digest;
}

/*
 * The digest that is part of an entry's key, for a source whose result depends
 * on who asks (invariant 13).
 */
pg_noinline uint64
variant_of_rows(Variants *variants)
{
	const Analysis *analysis = variants->analysis;
	ListCell *cell;

	begin_scratch(&variants->of_rows);
	foreach(cell, analysis->settings)
		add_named_setting(strVal(lfirst(cell)));
	if (analysis->reads_role)
		add_integer(GetUserId());
	if (analysis->reads_session_role)
		add_integer(GetSessionUserId());
	if (analysis->reads_search_path)
		add_string(namespace_search_path);

	/* Sessions may resolve the names in a function's text differently. */
	if (analysis->parses_code)
		add_bytes(&analysis->fingerprint, sizeof(analysis->fingerprint));
	return digest_scratch(&variants->of_rows) ^
		   (analysis->reads_unknown ? tempnames_digest() : 0);
}

/* Stored beside an entry's JSON, which is good only for the same tag. */
uint64
variant_of_json(Variants *variants)
{
	if (variants->of_json.traits == 0)
		return 0;
	begin_scratch(&variants->of_json);
	return digest_scratch(&variants->of_json);
}

/* Of all the settings that built-in functions follow, whatever the source. */
uint64
variant_of_usual_settings(void)
{
	begin_scratch(&all_usual_settings);
	return digest_scratch(&all_usual_settings);
}
