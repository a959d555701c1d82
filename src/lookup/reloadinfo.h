/*
 * reloadinfo.h
 *		What an entry carries so that a worker can load it again.
 */
#ifndef CACHETHRU_RELOADINFO_H
#define CACHETHRU_RELOADINFO_H

#include "lookup/request.h"

/* The SECTION_EXTRA of an entry of a TTL cache. */
typedef struct ReloadInfo
{
	uint64 retry_at; /* after a failure; see store_time() */
	Oid setter;		 /* who chose the settings */
	Oid role;		 /* these two are invalid for a shared entry */
	Oid session_role;
	uint8 failures; /* in a row */
	uint8 idle_refreshes;

	/* Strings: the last error, then names and values of settings, then "". */
	char text[FLEXIBLE_ARRAY_MEMBER];
} ReloadInfo;

extern ReloadInfo *reloadinfo_make(const Request *request, Size *size);
extern void reloadinfo_note_use(const Request *request);
extern ReloadInfo *reloadinfo_read(const EntryRef *entry);
extern void reloadinfo_apply_settings(const ReloadInfo *info);
extern bool reloadinfo_is_backing_off(const ReloadInfo *info);
extern void reloadinfo_record_failure(const StoreKey *key, const char *message,
									  int64 ttl);

#endif
