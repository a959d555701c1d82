/*
 * request.h
 *		What the keys of one call share, and what each has to itself.
 */
#ifndef CACHETHRU_REQUEST_H
#define CACHETHRU_REQUEST_H

#include "lookup/reader.h"
#include "shmem/store.h"

typedef enum Form
{
	FORM_ROWS,
	FORM_JSON /* falls back on rows for a key that has several */
} Form;

typedef enum Purpose
{
	PURPOSE_SERVE,
	PURPOSE_WARM,  /* evicts nothing */
	PURPOSE_RELOAD /* of an entry that has expired or is due */
} Purpose;

/* Each lookup adds one to the counter that is its outcome. */
typedef Counter Outcome;

/* One key's way through the read path.  See key.h for setting it up. */
typedef struct Lookup
{
	KeyKind kind;
	Datum *values;
	Oid *types; /* for KEY_OF_OTHER_TYPE */

	Outcome outcome;
	BypassReason bypass;
	const char *stale_reason; /* for a stale answer */
	Answer answer;
	uint64 loaded_at; /* as in EntryHeader; zero if there is no entry */
	uint32 lifetime;

	/* Private to the read path. */
	bool wants_rows; /* its entry had only the other form */
	bool found_no_room;
	struct Lookup *same_as; /* an earlier one of the batch, with the same key */
	bool is_reloaded;
	bool awaits_reload; /* these four are for stale.c */
	bool has_awaited_reload;
	bool reload_timed_out;
	TimestampTz reload_asked_at;
	StoreKey key;
	uint64 *hashes;
	StampWord *word; /* of the whole key; NULL if there is no key */
	uint64 digest;

	/* Room for the usual key, of one column. */
	Datum one_value;
	uint64 one_hash;
	uint64 short_key[2];
} Lookup;

/* What the keys of one call share. */
typedef struct Request
{
	Reader *reader;
	const Definition *definition;
	Verdict verdict; /* a copy, since a source may itself look things up */
	Snapshot snapshot;
	Form form;
	uint64 variant;
	uint64 json_tag;
	Purpose purpose;
	int64 *counts; /* where outcomes go, which is nowhere unless serving */

	/* For a reload. */
	uint64 not_before;	  /* an entry loaded earlier does not count */
	uint8 idle_refreshes; /* these two go into the entry's ReloadInfo */
	Oid setter;
} Request;

extern void request_begin(Request *request, Reader *reader, Form form,
						  Purpose purpose);
extern Load request_load(const Request *request);

static inline void
lookup_bypass(Lookup *lookup, BypassReason reason)
{
	Assert(reason != BYPASS_NONE);
	lookup->outcome = COUNTER_BYPASSES;
	lookup->bypass = reason;
}

/* Count a lookup's outcome; with -1, take that back. */
static inline void
request_count(const Request *request, const Lookup *lookup, int count)
{
	Assert(lookup->outcome < COUNTER_REASONS);
	request->counts[lookup->outcome] += count;
	if (lookup->outcome == COUNTER_BYPASSES)
		request->counts[COUNTER_REASONS + lookup->bypass] += count;
}

#endif
