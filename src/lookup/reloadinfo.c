/*
 * reloadinfo.c
 *		What an entry carries so that a worker can load it again.
 *
 * A key holds only a digest of its role and settings, so entries of caches that
 * use workers also hold the real thing.  Failures are kept with the entry too:
 * one key's error must neither hold up other keys nor be shown to other roles.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/guc.h"

#include "load/variant.h"
#include "lookup/reloadinfo.h"
#include "shmem/jobs.h"

/* Retries double from the first delay up to the ttl, within these bounds. */
#define FIRST_RETRY_MS 100
#define MIN_LAST_RETRY_MS 1000
#define MAX_LAST_RETRY_MS 30000

#define MAX_MESSAGE_SIZE 500
#define MAX_SETTINGS_SIZE (PG_UINT16_MAX - MAX_MESSAGE_SIZE - 1)

static inline const char *
next_string(const char *string)
{
	return string + strlen(string) + 1;
}

static inline void
append_string(StringInfo buffer, const char *string)
{
	appendBinaryStringInfo(buffer, string, (int) strlen(string) + 1);
}

/* Describe the caller.  Returns NULL if its settings are too long to keep. */
ReloadInfo *
reloadinfo_make(const Request *request, Size *size)
{
	const Analysis *analysis = &request->definition->analysis;
	ReloadInfo fixed = {.setter = request->setter,
						.idle_refreshes = request->idle_refreshes};
	StringInfoData buffer;
	ListCell *cell;

	if (analysis->reads_role)
	{
		fixed.role = GetUserId();
		fixed.session_role =
			analysis->reads_session_role ? GetSessionUserId() : fixed.role;
	}
	initStringInfo(&buffer);
	appendBinaryStringInfo(&buffer, (char *) &fixed,
						   offsetof(ReloadInfo, text));
	append_string(&buffer, "");
	foreach(cell, variant_setting_names(&request->reader->variants))
	{
		const char *value = GetConfigOption(lfirst(cell), true, false);

		if (!value)
			continue;
		append_string(&buffer, lfirst(cell));
		append_string(&buffer, value);
	}
	append_string(&buffer, "");

	*size = buffer.len <= MAX_SETTINGS_SIZE ? buffer.len : 0;
	return *size > 0 ? (ReloadInfo *) buffer.data : NULL;
}

/* Schedule a refresh: a reader has loaded an entry, or is its first reader. */
pg_noinline void
reloadinfo_note_use(const Request *request)
{
	int64 period = request->definition->options->refresh_every;

	if (period > 0)
		jobs_request(
			request->reader->cache, JOB_REFRESH,
			TimestampTzPlusMilliseconds(GetCurrentTimestamp(), period));
}

/* Returns NULL if the entry has none, or has gone. */
ReloadInfo *
reloadinfo_read(const EntryRef *entry)
{
	return entry->header.extra_kind == EXTRA_RELOAD_INFO ?
			   store_copy_section(entry, SECTION_EXTRA, 0) :
			   NULL;
}

/*
 * Apply the settings with the privileges of the reader that chose them, since
 * any role can set a placeholder for a library that is not loaded yet.  A
 * setting that cannot be applied gives another variant, which the caller
 * notices.
 */
void
reloadinfo_apply_settings(const ReloadInfo *info)
{
	for (const char *name = next_string(info->text); *name != '\0';
		 name = next_string(next_string(name)))
	{
		const char *current = GetConfigOption(name, true, false);

		if (!current || strcmp(current, next_string(name)) != 0)
			(void) set_config_option_ext(name, next_string(name), PGC_USERSET,
										 PGC_S_SESSION, info->setter,
										 GUC_ACTION_SAVE, true, DEBUG1, false);
	}
}

/* Must the source be left alone for now, after a failure? */
bool
reloadinfo_is_backing_off(const ReloadInfo *info)
{
	return info && store_time(GetCurrentTimestamp()) < info->retry_at;
}

/*
 * Note on a key's entry that reloading it failed.  Its value and age stay.
 * Reloads that fail together count as one.
 */
void
reloadinfo_record_failure(const StoreKey *key, const char *message, int64 ttl)
{
	int64 last_retry = Min(Max(ttl, MIN_LAST_RETRY_MS), MAX_LAST_RETRY_MS);
	const void *sections[SECTION_COUNT];
	StringInfoData buffer;
	const char *settings;
	ReloadInfo *info;
	EntryRef entry;

	if (!store_find(key, &entry) || !(info = reloadinfo_read(&entry)) ||
		reloadinfo_is_backing_off(info) ||
		!(sections[SECTION_ROWS] =
			  store_copy_section(&entry, SECTION_ROWS, 0)) ||
		!(sections[SECTION_JSON] = store_copy_section(&entry, SECTION_JSON, 0)))
		return;

	info->retry_at = store_time(GetCurrentTimestamp()) +
					 Min((int64) FIRST_RETRY_MS << info->failures, last_retry);
	info->failures = Min(info->failures + 1, 16);
	settings = next_string(info->text);

	initStringInfo(&buffer);
	appendBinaryStringInfo(&buffer, (char *) info, offsetof(ReloadInfo, text));
	append_string(&buffer,
				  pnstrdup(message, pg_mbcliplen(message, (int) strlen(message),
												 MAX_MESSAGE_SIZE)));
	appendBinaryStringInfo(
		&buffer, settings,
		(int) (entry.header.extra_size - (settings - (char *) info)));

	entry.header.extra_size = buffer.len;
	sections[SECTION_EXTRA] = buffer.data;
	store_put(key, entry.header, sections, (PutRules){.only_replaces = true});
}
