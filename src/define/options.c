/*
 * options.c
 *		The options of a cache, and the JSON that stores them.
 *
 * cache_create() turns its arguments into JSON and reads that back, so a
 * definition is checked in one place whether it was typed or restored.  The
 * JSON is in users' dumps: docs/internals.md describes it, and every later
 * release must read it.
 */
#include "postgres.h"

#include <float.h>
#include <limits.h>
#include <math.h>

#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "define/options.h"
#include "settings.h"

#define FORMAT_VERSION 1

#define DEFAULT_NEGATIVE_TTL (60 * 1000)
#define DEFAULT_JITTER 0.1
#define DEFAULT_TTL_PERIODS 10
#define MAX_SECONDS (100.0 * SECS_PER_YEAR)
#define NOT_GIVEN (-1)

typedef enum FieldKind
{
	FIELD_TEXT,
	FIELD_DURATION, /* an interval, stored as seconds */
	FIELD_REAL,
	FIELD_INTEGER,
	FIELD_BOOLEAN
} FieldKind;

typedef struct Field
{
	const char *name;
	FieldKind kind;
	Size offset;
} Field;

#define FIELD(name, kind) \
	{ \
		CppAsString(name), kind, offsetof(CacheOptions, name) \
	}

/* The first OPTION_ARGUMENTS are in the order of cache_create()'s. */
static const Field fields[] = {
	FIELD(consistency, FIELD_TEXT),
	FIELD(ttl, FIELD_DURATION),
	FIELD(negative_ttl, FIELD_DURATION),
	FIELD(jitter, FIELD_REAL),
	FIELD(hot_ttl, FIELD_DURATION),
	FIELD(stale_if_error, FIELD_DURATION),
	FIELD(refresh_every, FIELD_DURATION),
	FIELD(bloom, FIELD_BOOLEAN),
	FIELD(admit_after, FIELD_INTEGER),
	FIELD(vary_by, FIELD_TEXT),
	FIELD(trust_immutable, FIELD_BOOLEAN),
	FIELD(transparent, FIELD_BOOLEAN),
	FIELD(format, FIELD_INTEGER),
	FIELD(name, FIELD_TEXT),
	FIELD(key_count, FIELD_INTEGER),
	FIELD(search_path, FIELD_TEXT),
};

static void
require(bool condition, const char *option, const char *hint)
{
	if (!condition)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid value for cache option \"%s\"", option),
						errhint("%s", hint)));
}

static void
append_number(StringInfo json, const Field *field, double number, int digits)
{
	require(isfinite(number), field->name, "Give a finite value.");
	appendStringInfo(json, "%.*g", digits, number);
}

static void
append_value(StringInfo json, const Field *field, Datum value)
{
	switch (field->kind)
	{
		case FIELD_TEXT:
			escape_json(json, TextDatumGetCString(value));
			break;
		case FIELD_DURATION:
			value = DirectFunctionCall2(interval_part,
										CStringGetTextDatum("epoch"), value);
			append_number(json, field, DatumGetFloat8(value), DBL_DIG);
			break;
		case FIELD_REAL:
			append_number(json, field, DatumGetFloat4(value), FLT_DIG);
			break;
		case FIELD_INTEGER:
			appendStringInfo(json, "%d", DatumGetInt32(value));
			break;
		case FIELD_BOOLEAN:
			appendStringInfoString(json,
								   DatumGetBool(value) ? "true" : "false");
			break;
	}
}

/* Only the options that were given are stored. */
char *
options_to_json(const char *name, int key_count, const char *search_path,
				const NullableDatum *arguments)
{
	StringInfo json = makeStringInfo();

	appendStringInfo(json, "{\"format\": %d, \"name\": ", FORMAT_VERSION);
	escape_json(json, name);
	appendStringInfo(json, ", \"key_count\": %d", key_count);
	if (search_path)
	{
		appendStringInfoString(json, ", \"search_path\": ");
		escape_json(json, search_path);
	}
	for (int i = 0; arguments && i < OPTION_ARGUMENTS; i++)
	{
		if (arguments[i].isnull)
			continue;
		appendStringInfo(json, ", \"%s\": ", fields[i].name);
		append_value(json, &fields[i], arguments[i].value);
	}
	appendStringInfoChar(json, '}');
	return json->data;
}

static double
read_number(const Field *field, const JsonbValue *value)
{
	require(value->type == jbvNumeric, field->name, "Give a number.");
	return DatumGetFloat8(DirectFunctionCall1(
		numeric_float8_no_overflow, NumericGetDatum(value->val.numeric)));
}

static void
read_value(CacheOptions *options, const Field *field, const JsonbValue *value)
{
	void *target = (char *) options + field->offset;
	double number;

	switch (field->kind)
	{
		case FIELD_TEXT:
			require(value->type == jbvString, field->name, "Give a string.");
			*(char **) target =
				pnstrdup(value->val.string.val, value->val.string.len);
			break;
		case FIELD_DURATION:
			number = read_number(field, value);
			require(number == 0 || (number >= 0.001 && number <= MAX_SECONDS),
					field->name,
					"Give a duration between one millisecond and 100 years.");
			*(int64 *) target = llround(number * 1000);
			break;
		case FIELD_REAL:
			*(double *) target = read_number(field, value);
			break;
		case FIELD_INTEGER:
			number = read_number(field, value);
			*(int *) target = (int) Min(Max(number, INT_MIN), INT_MAX);
			break;
		case FIELD_BOOLEAN:
			require(value->type == jbvBool, field->name, "Give true or false.");
			*(bool *) target = value->val.boolean;
			break;
	}
}

static void
read_fields(CacheOptions *options, const char *json)
{
	Jsonb *object =
		DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
	uint32 known = 0;

	for (Size i = 0; JB_ROOT_IS_OBJECT(object) && i < lengthof(fields); i++)
	{
		JsonbValue value;

		if (!getKeyJsonValueFromContainer(&object->root, fields[i].name,
										  (int) strlen(fields[i].name), &value))
			continue;
		read_value(options, &fields[i], &value);
		known++;
	}
	if (known != JB_ROOT_COUNT(object) || options->format != FORMAT_VERSION ||
		!options->name || options->key_count < 0 ||
		options->key_count > MAX_KEY_COLUMNS)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("unrecognized cache definition: %s", json),
				 errhint("Define caches with cache_create(). A definition from "
						 "a later release of cachethru needs that release.")));
}

/* Split a comma-separated option as people type it, folding its case. */
static List *
split_words(const char *option, const char *text)
{
	List *words;

	require(SplitGUCList(
				downcase_identifier(text, (int) strlen(text), false, false),
				',', &words),
			option, "Separate names with commas.");
	return words;
}

static void
check_consistency(CacheOptions *options)
{
	List *words = split_words("consistency", options->consistency);

	options->consistency = list_length(words) == 1 ? linitial(words) : "";
	options->is_exact = strcmp(options->consistency, "exact") == 0;
	require(options->is_exact || strcmp(options->consistency, "ttl") == 0,
			"consistency", "Give 'exact' or 'ttl'.");
}

static void
check_lifetimes(CacheOptions *options)
{
	require(options->ttl != 0, "ttl",
			"Give a positive duration, or leave the option out.");
	if (options->ttl == NOT_GIVEN)
		options->ttl = options->refresh_every * DEFAULT_TTL_PERIODS;
	require(options->is_exact || options->ttl > 0, "ttl",
			"With consistency => 'ttl', say how old an answer may be, as in "
			"ttl => '5 minutes', or give refresh_every.");

	if (options->negative_ttl == NOT_GIVEN)
		options->negative_ttl = options->ttl > 0 ?
									Min(options->ttl, DEFAULT_NEGATIVE_TTL) :
									DEFAULT_NEGATIVE_TTL;
	require(options->ttl == 0 || options->negative_ttl <= options->ttl,
			"negative_ttl", "It must not be longer than ttl.");
	require(options->jitter >= 0 && options->jitter <= 1, "jitter",
			"Give a share between 0 and 1.");
}

static void
check_background_options(CacheOptions *options)
{
	const char *hint = "An exact cache serves nothing out of date. Add "
					   "consistency => 'ttl', or leave the option out.";

	require(!options->is_exact || options->hot_ttl == 0, "hot_ttl", hint);
	require(!options->is_exact || options->stale_if_error == 0,
			"stale_if_error", hint);
	require(!options->is_exact || options->refresh_every == 0, "refresh_every",
			hint);
	require(options->hot_ttl == 0 || options->hot_ttl > options->ttl, "hot_ttl",
			"It must be longer than ttl.");
	require(options->refresh_every == 0 ||
				options->refresh_every < options->ttl,
			"refresh_every", "It must be shorter than ttl.");
	options->uses_workers = options->hot_ttl > 0 ||
							options->stale_if_error > 0 ||
							options->refresh_every > 0;
}

/* Raises an error unless the JSON is a valid definition. */
CacheOptions
options_from_json(const char *json)
{
	CacheOptions options = {.key_count = NOT_GIVEN,
							.consistency = "exact",
							.ttl = NOT_GIVEN,
							.negative_ttl = NOT_GIVEN,
							.jitter = DEFAULT_JITTER,
							.bloom = true,
							.admit_after = 1};

	read_fields(&options, json);

	check_consistency(&options);
	check_lifetimes(&options);
	check_background_options(&options);
	require(options.admit_after >= 1 && options.admit_after <= MAX_K,
			"admit_after", "Give a number between 1 and cachethru.k.");
	if (options.vary_by)
		options.vary_by_names = split_words("vary_by", options.vary_by);
	return options;
}

static NullableDatum
field_to_argument(const CacheOptions *options, const Field *field)
{
	const void *source = (const char *) options + field->offset;
	NullableDatum argument = {0};
	Interval *interval;

	switch (field->kind)
	{
		case FIELD_TEXT:
			argument.isnull = *(char *const *) source == NULL;
			if (!argument.isnull)
				argument.value = CStringGetTextDatum(*(char *const *) source);
			break;
		case FIELD_DURATION:
			interval = palloc0(sizeof(Interval));
			interval->time = *(const int64 *) source * 1000;
			argument.isnull =
				interval->time == 0 &&
				field->offset != offsetof(CacheOptions, negative_ttl);
			argument.value = DirectFunctionCall1(interval_justify_hours,
												 IntervalPGetDatum(interval));
			break;
		case FIELD_REAL:
			argument.value = Float4GetDatum((float4) * (const double *) source);
			break;
		case FIELD_INTEGER:
			argument.value = Int32GetDatum(*(const int *) source);
			break;
		case FIELD_BOOLEAN:
			argument.value = BoolGetDatum(*(const bool *) source);
			break;
	}
	return argument;
}

/* The options in force, as cache_create() would take them. */
void
options_to_arguments(const CacheOptions *options, NullableDatum *arguments)
{
	for (int i = 0; i < OPTION_ARGUMENTS; i++)
		arguments[i] = field_to_argument(options, &fields[i]);
}
