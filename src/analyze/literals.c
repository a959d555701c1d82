/*
 * literals.c
 *		Analysis of constants that are kept as text, and parsed for each use.
 *
 * A view stores the values of its constants.  But the text of a function and an
 * aggregate's initial value are parsed again and again, so 'today' moves, and
 * '2024-01-01'::timestamptz follows the time zone.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "analyze/literals.h"
#include "analyze/types.h"

#define DIGITS "0123456789"

/* Moves past a pattern in which '9' stands for any digit, if it comes next. */
static bool
skip(const char **text, const char *pattern)
{
	const char *next = *text;

	for (; *pattern; pattern++, next++)
	{
		if (*pattern == '9' ? !isdigit((unsigned char) *next) :
							  *next != *pattern)
			return false;
	}
	*text = next;
	return true;
}

/* Is it in ISO 8601's form, which every session reads alike? */
static bool
is_iso_datetime(const char *text, bool needs_offset)
{
	bool has_offset;

	if (skip(&text, "9999-99-99"))
		text += strspn(text, " t");
	if (skip(&text, "99:99") || skip(&text, "9:99"))
		text += strspn(text, DIGITS ":.");
	text += strspn(text, " ");

	has_offset = skip(&text, "+9") || skip(&text, "-9");
	if (has_offset)
		text += strspn(text, DIGITS ":");
	else
		has_offset = skip(&text, "z") || skip(&text, "utc");
	return text[strspn(text, " ")] == '\0' && (has_offset || !needs_offset);
}

static bool
is_fixed_word(const char *text)
{
	static const char *const words[] = {
		"", "null", "empty", "epoch", "infinity", "+infinity", "-infinity"};

	for (Size i = 0; i < lengthof(words); i++)
	{
		if (strcmp(text, words[i]) == 0)
			return true;
	}
	return false;
}

/* The text is of one date or time, or of an array, range or row of them. */
static bool
has_fixed_datetimes(const char *text, bool needs_offset)
{
	static const char punctuation[] = "{}[](),\"";
	char *state;

	for (char *item = strtok_r(pstrdup(text), punctuation, &state); item;
		 item = strtok_r(NULL, punctuation, &state))
	{
		item += strspn(item, " ");
		if (!is_fixed_word(item) && !is_iso_datetime(item, needs_offset))
			return false;
	}
	return true;
}

/* Under IntervalStyle sql_standard, a minus covers the fields after it too. */
static bool
has_ambiguous_sign(const char *text)
{
	const char *rest = strchr(text, '-');

	if (!rest)
		return false;
	rest += strspn(rest, "- ");
	return strpbrk(rest + strspn(rest, DIGITS ":.-"), DIGITS) != NULL;
}

/* An aggregate's initial value is parsed for each execution, and so is fresh.
 */
static void
note_clock(Analysis *analysis, const char *culprit)
{
	analysis_needs_ttl(analysis, "reads the clock through", culprit);
	if (analysis->open_functions != NIL &&
		get_func_prokind(llast_oid(analysis->open_functions)) !=
			PROKIND_AGGREGATE)
		analysis_note_frozen(analysis, FROZEN_ANYTHING);
}

static bool
visit_clock_words(Analysis *analysis, const char *text)
{
	static const char *const words[] = {"now", "today", "tomorrow",
										"yesterday"};

	for (Size i = 0; i < lengthof(words); i++)
	{
		if (!strstr(text, words[i]))
			continue;
		note_clock(analysis, psprintf("'%s'", words[i]));
		return true;
	}
	return false;
}

/* For one of the types that the literal is made of. */
static bool
visit_part(Analysis *analysis, Oid type, const char *text)
{
	switch (type)
	{
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return visit_clock_words(analysis, text) ||
				   !has_fixed_datetimes(text, type == TIMESTAMPTZOID);
		case TIMETZOID:
			if (has_fixed_datetimes(text, true))
				return false;
			/* A time of day finds its zone's offset by today's date. */
			note_clock(analysis, "a timetz that has no offset");
			return true;
		case INTERVALOID:
			return has_ambiguous_sign(text);
		case MONEYOID:
			return strpbrk(text, DIGITS) != NULL;
		default:
			/* The setting array_nulls decides what that word means. */
			if (type_is_array(type))
				return strstr(text, "null") != NULL;
			if (!type_has_unknown_input(type))
				return false;
			visit_clock_words(analysis, text);
			return true;
	}
}

/* Returns true if its value depends on a setting or the clock. */
bool
literals_visit(Analysis *analysis, Oid type, const char *text, Actor actor)
{
	char *lower = asc_tolower(text, strlen(text));
	bool varies = false;
	ListCell *cell;

	foreach(cell, type_parts(analysis, type))
		varies |= visit_part(analysis, lfirst_oid(cell), lower);
	type_visit_checks(analysis, type, actor);
	if (varies)
	{
		analysis->reads_time_settings = true;
		analysis->input_count++;
	}
	return varies;
}
