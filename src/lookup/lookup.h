/*
 * lookup.h
 *		The one read path.
 */
#ifndef CACHETHRU_LOOKUP_H
#define CACHETHRU_LOOKUP_H

#include "load/answer.h"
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

typedef enum KeyKind
{
	KEY_ORDINARY,
	KEY_MATCHES_NOTHING, /* NULL, or not a value of the key's type */
	KEY_OF_OTHER_TYPE	 /* only the source can compare it */
} KeyKind;

/* One key's way through the read path.  See key.h for setting it up. */
typedef struct Lookup
{
	KeyKind kind;
	Datum *values;
	Oid *types; /* for KEY_OF_OTHER_TYPE */

	Outcome outcome;
	const char *reason; /* of a bypass, or for a stale answer */
	Answer answer;
	uint64 loaded_at; /* as in EntryHeader; zero if there is no entry */
	uint32 lifetime;

	/* Private to the read path. */
	bool wants_rows; /* its entry had only the other form */
	bool found_no_room;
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

extern void lookup_run(Reader *reader, Form form, Lookup *lookups, int count);

/* The steps of lookup_run(), for workers and the rest of the read path. */
extern void lookup_begin(Request *request, Reader *reader, Form form,
						 Purpose purpose);
extern void lookup_answer(const Request *request, Lookup *lookups, int count);
extern bool lookup_read_words(const Request *request, const Lookup *lookup,
							  uint64 *digest);
extern bool lookup_in_store(const Request *request, Lookup *lookup);
extern bool lookup_peek(const Request *request, Lookup *lookup);

#endif
