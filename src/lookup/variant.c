/*
 * variant.c
 *		Digests of the role and settings that a result depends on.
 *
 * Any role can change these settings, and even IMMUTABLE code obeys some of
 * them, so every view keeps its entries apart by all of them.  They can change
 * within a statement, and are therefore read on each call, from their
 *variables.
 *
 * A collision would serve one tenant's rows to another, and tenants choose the
 * text.  Hence a keyed cryptographic hash, computed when the settings change.
 */
#include "postgres.h"

#include "access/gin.h"
#include "catalog/namespace.h"
#include "common/cryptohash.h"
#include "common/sha2.h"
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

#include "catalog/types.h"
#include "lookup/variant.h"

static StringInfoData scratch;

void
variant_init(Reader *reader)
{
	const Analysis *analysis = &reader->definition->analysis;

	reader->has_variants = analysis->runs_code || analysis->reads_foreign ||
						   analysis->reads_role || analysis->settings != NIL;
	initStringInfo(&reader->variant.settings);
	initStringInfo(&reader->json_tag.settings);
	if (!scratch.data)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		initStringInfo(&scratch);
		MemoryContextSwitchTo(caller);
	}
}

static inline void
add_bytes(const void *bytes, Size size)
{
	appendBinaryStringInfoNT(&scratch, bytes, (int) size);
}

static inline void
add_string(const char *string)
{
	add_bytes(string, strlen(string) + 1);
}

static void
add_output_settings(int traits)
{
	int numbers[] = {traits & TRAIT_DATE_STYLE ? DateStyle : 0,
					 traits & TRAIT_DATE_STYLE ? DateOrder : 0,
					 traits & TRAIT_INTERVAL_STYLE ? IntervalStyle : 0,
					 traits & TRAIT_BYTEA_OUTPUT ? bytea_output : 0,
					 /* Drivers differ, but all above zero print alike. */
					 traits & TRAIT_FLOAT_DIGITS ? Min(extra_float_digits, 1) :
												   0};

	add_bytes(numbers, sizeof(numbers));
	if (traits & TRAIT_TIME_ZONE)
		add_string(pg_get_timezone_name(session_timezone));
	if (traits & TRAIT_MONETARY)
		add_string(locale_monetary);
}

static void
add_expression_settings(void)
{
	int numbers[] = {xmlbinary,
					 xmloption,
					 GinFuzzySearchLimit,
					 Array_nulls,
					 quote_all_identifiers,
					 standard_conforming_strings,
					 backslash_quote,
					 Transform_null_equals};

	add_output_settings(TRAIT_SETTINGS);
	add_bytes(numbers, sizeof(numbers));
	add_string(locale_numeric);
	add_string(locale_time);
	add_string(TSCurrentConfig);
}

static void
add_role(Oid role)
{
	add_bytes(&role, sizeof(role));
}

static void
add_named_setting(const char *name)
{
	const char *value = GetConfigOption(name, true, false);

	appendStringInfoCharMacro(&scratch, value ? '=' : '?');
	if (!value)
		return;
	add_string(value);

	/* Some roles get an error for this one, not its value. */
	if (GetConfigOptionFlags(name, true) & GUC_SUPERUSER_ONLY)
		add_role(GetUserId());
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

static uint64
digest_scratch(SettingsMemo *memo)
{
	if (memo->settings.len != scratch.len ||
		memcmp(memo->settings.data, scratch.data, scratch.len) != 0)
	{
		resetStringInfo(&memo->settings);
		memo->digest = keyed_digest(&scratch);
		appendBinaryStringInfo(&memo->settings, scratch.data, scratch.len);
	}
	return memo->digest;
}

/* Part of an entry's key, if the reader has_variants. */
uint64
variant_of_rows(Reader *reader)
{
	const Analysis *analysis = &reader->definition->analysis;
	ListCell *cell;

	scratch.len = 0;
	add_expression_settings();
	foreach(cell, analysis->settings)
		add_named_setting(strVal(lfirst(cell)));
	if (analysis->reads_role)
		add_role(GetUserId());
	if (analysis->reads_session_role)
		add_role(GetSessionUserId());
	if (analysis->reads_search_path)
		add_string(namespace_search_path);

	/* Sessions may resolve the names in a function's text differently. */
	if (analysis->parses_code)
		add_bytes(&analysis->fingerprint, sizeof(analysis->fingerprint));
	return digest_scratch(&reader->variant);
}

/* Stored beside an entry's JSON, which is good only for the same tag. */
uint64
variant_of_json(Reader *reader)
{
	int traits = reader->definition->analysis.row_traits & TRAIT_SETTINGS;

	if (traits == 0)
		return 0;
	scratch.len = 0;
	add_output_settings(traits);
	return digest_scratch(&reader->json_tag);
}
