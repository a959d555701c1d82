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
#include "analyze/typeio.h"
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

/*
 * A literal reads the clock.  In a function's body the value then stays in the
 * plan, whereas an aggregate's initial value is parsed for each execution.
 */
static void
note_clock(Walker *walker, const char *object)
{
	walker_needs_ttl(walker, "reads the clock through", object);
	if (walker->open_functions != NIL &&
		get_func_prokind(llast_oid(walker->open_functions)) !=
			PROKIND_AGGREGATE)
		walker_note_folded(walker, FOLDED_ANYTHING);
}

static bool
visit_clock_words(Walker *walker, const char *text)
{
	static const char *const words[] = {"now", "today", "tomorrow",
										"yesterday"};

	for (Size i = 0; i < lengthof(words); i++)
	{
		if (!strstr(text, words[i]))
			continue;
		note_clock(walker, psprintf("'%s'", words[i]));
		return true;
	}
	return false;
}

/* Like literals_visit(), for one of the types that the literal is made of. */
static bool
visit_part(Walker *walker, Oid type, const char *text)
{
	switch (type)
	{
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return visit_clock_words(walker, text) ||
				   !has_fixed_datetimes(text, type == TIMESTAMPTZOID);
		case TIMETZOID:
			if (has_fixed_datetimes(text, true))
				return false;
			/* A time of day finds its zone's offset by today's date. */
			note_clock(walker, "a timetz that has no offset");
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
			visit_clock_words(walker, text);
			return true;
	}
}

/* Returns true if its value depends on a setting or the clock. */
bool
literals_visit(Walker *walker, Oid type, const char *text, EffectiveRoles roles)
{
	char *lower = asc_tolower(text, strlen(text));
	bool varies = false;
	ListCell *cell;

	foreach(cell, walker_type_parts(walker, type))
		varies |= visit_part(walker, lfirst_oid(cell), lower);
	typeio_visit_checks(walker, type, roles);
	if (varies)
	{
		walker->result->reads_time_settings = true;
		walker->input_count++;
	}
	return varies;
}
