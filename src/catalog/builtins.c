/*
 * builtins.c
 *		What the results of PostgreSQL's own functions depend on.
 *
 * STABLE covers now() and current_user as well as concat() and to_char(), so
 * the label decides nothing.  One that is not listed here, such as one that a
 * later PostgreSQL adds, is not cached exactly.
 */
#include "postgres.h"

#include <fnmatch.h>

#include "catalog/pg_type.h"

#include "catalog/builtins.h"

typedef struct Rule
{
	Builtin kind;
	const char *patterns; /* of names, as the shell has them */
} Rule;

#define PRINTING_FUNCTIONS \
	"concat concat_ws format array_to_string array_to_json row_to_json to_json " \
	"to_jsonb json*_build_* json*_agg*"

/* These are labelled IMMUTABLE, in some version or for some argument types. */
static const Rule immutable_rules[] = {
	{BUILTIN_ZONED,
	 "age timezone date_trunc date_add date_subtract generate_series"},
	{BUILTIN_PRINTS, PRINTING_FUNCTIONS},
	{BUILTIN_OTHER, "pg_partition_root satisfies_hash_partition"},
};

static const Rule mutable_rules[] = {
	{BUILTIN_ZONED,
	 "date date_part extract time timestamp timestamptz make_timestamptz "
	 "timezone date_trunc date_add date_subtract generate_series in_range overlaps "
	 "date_*_timestamptz timestamp_*_timestamptz timestamptz_*_date "
	 "timestamptz_*_timestamp timestamptz_*_interval to_char to_date "
	 "to_timestamp"},
	{BUILTIN_PURE,
	 "to_number money numeric enum_first enum_last enum_range "
	 "*to_tsquery *to_tsvector ts_headline ts_match_t? xml xml_is_well_formed "
	 "length convert convert_from convert_to version"},
	{BUILTIN_PRINTS, PRINTING_FUNCTIONS},
	{BUILTIN_PARSES, "json*_populate_record* json*_to_record*"},
	{BUILTIN_ROLE, "current_user getpgusername"},
	{BUILTIN_SESSION_ROLE, "session_user"},
	{BUILTIN_DATABASE_NAME, "current_database"},
	{BUILTIN_SETTING, "current_setting"},
	{BUILTIN_CLOCK, "now transaction_timestamp statement_timestamp "
					"clock_timestamp timeofday timetz jsonb_path_*_tz"},
	{BUILTIN_VOLATILE,
	 "random* gen_random_uuid uuidv? nextval pg_sleep* array_shuffle "
	 "array_sample"},
	{BUILTIN_RUNS_SQL,
	 "*_to_xml* ts_stat ts_rewrite set_config pg_show_all_settings"},
};

static bool
matches(const char *patterns, const char *name)
{
	char *state;

	for (char *pattern = strtok_r(pstrdup(patterns), " ", &state); pattern;
		 pattern = strtok_r(NULL, " ", &state))
	{
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	}
	return false;
}

static Builtin
apply_rules(const Rule *rules, Size count, const char *name, Builtin otherwise)
{
	for (Size i = 0; i < count; i++)
	{
		if (matches(rules[i].patterns, name))
			return rules[i].kind;
	}
	return otherwise;
}

/* For a function in C, or an aggregate. */
Builtin
builtin_classify(const FormData_pg_proc *function)
{
	const char *name = NameStr(function->proname);

	if (function->provolatile == PROVOLATILE_IMMUTABLE)
		return apply_rules(immutable_rules, lengthof(immutable_rules), name,
						   BUILTIN_PURE);

	/* A time of day finds its zone's offset by today's date. */
	if (function->prorettype == TIMETZOID)
		return BUILTIN_CLOCK;
	return apply_rules(mutable_rules, lengthof(mutable_rules), name,
					   BUILTIN_OTHER);
}
