/*
 * entry.c
 *		Answers as the values of entries, and whether an entry is still valid.
 *
 * The rows section is composite datums, each aligned.  A lone row, which most
 * entries are, leaves out the start of its header.  The JSON section is a
 * text datum and then its tag; only a key with one row has it.  Either is
 * returned to the caller just as it was copied out.
 *
 * JSON can be made from rows, so an entry keeps its rows, unless loading them
 * again is only an index probe and nobody has asked for them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "common/pg_prng.h"

#include "analyze/types.h"
#include "load/answer.h"
#include "load/joinwords.h"
#include "load/loader.h"
#include "lookup/entry.h"
#include "lookup/reloadinfo.h"
#include "util/compat.h"

/* A datum's length, and then what is the same for all rows of a type. */
#define OMITTED_HEADER offsetof(HeapTupleHeaderData, t_infomask2)

/* An entry's extra section, if that is EXTRA_JOIN_WORDS. */
typedef struct JoinWords
{
	uint64 digest;
	uint32 words[FLEXIBLE_ARRAY_MEMBER]; /* see stamp_word_number() */
} JoinWords;

/*
 * Compute the digest that a valid entry for this key has.  Returns false unless
 * the key's words are settled for the snapshot: then another snapshot could
 * have the same digest and see other rows (invariant 4).
 */
bool
entry_read_words(const Request *request, const Lookup *lookup, uint64 *digest)
{
	const Definition *definition = request->definition;

	Assert(!request->verdict.bypass && lookup->kind == KEY_ORDINARY);
	*digest = request->verdict.digest;
	for (int i = 0; i < definition->key_words_count; i++)
	{
		uint64 word = pg_atomic_read_u64(
			i == 0 ? lookup->word :
					 key_word(&definition->key_words[i], lookup->hashes));

		if (!stamp_is_settled(word, &request->verdict.bounds,
							  request->snapshot))
			return false;
		*digest = hash_step(*digest, word);
	}
	return true;
}

/* Returns false unless all the words are settled. */
static bool
read_join_words(const Request *request, const uint32 *words, int count,
				uint64 *digest)
{
	uint64 sum = 0;

	/* A sum, unlike a chained hash, lets the CPU fetch words in parallel. */
	for (int i = 0; i < count; i++)
	{
		uint64 word = pg_atomic_read_u64(stamp_word_at(words[i]));

		if (!stamp_is_settled(word, &request->verdict.bounds,
							  request->snapshot))
			return false;
		if (word != 0)
			sum += hash_step(request->reader->key_seed * (2 * (uint64) i + 1),
							 word);
	}
	*digest = sum;
	return true;
}

static pg_noinline bool
joins_are_unchanged(const Request *request, const EntryRef *entry)
{
	JoinWords *joins = store_copy_section(entry, SECTION_EXTRA, 0);
	int count = (int) ((entry->header.extra_size - offsetof(JoinWords, words)) /
					   sizeof(uint32));
	uint64 digest;

	return joins && read_join_words(request, joins->words, count, &digest) &&
		   digest == joins->digest;
}

/*
 * May this entry, which is NULL if none was found, be served?  Every way of
 * reading an entry asks here (invariant 4).  Also sets the lookup's digest.
 */
EntryState
entry_check(const Request *request, Lookup *lookup, const EntryRef *entry)
{
	if (unlikely(!entry_read_words(request, lookup, &lookup->digest)))
		return ENTRY_UNSETTLED;
	if (!entry)
		return ENTRY_ABSENT;
	if (entry->header.digest != lookup->digest ||
		entry->header.loaded_at < request->not_before ||
		(entry->header.extra_kind == EXTRA_JOIN_WORDS &&
		 !joins_are_unchanged(request, entry)))
		return ENTRY_OUTDATED;
	return entry_has_expired(&entry->header) ? ENTRY_EXPIRED : ENTRY_VALID;
}

static inline uint64
age_of(const EntryHeader *header)
{
	return store_time(GetCurrentTimestamp()) - header->loaded_at;
}

bool
entry_is_within_hot_ttl(const CacheOptions *options, const EntryHeader *header)
{
	/* It is shortened by the same jitter as the entry's ttl was. */
	return (double) age_of(header) <
		   (double) options->hot_ttl * header->lifetime / (double) options->ttl;
}

bool
entry_is_within_stale_if_error(const CacheOptions *options,
							   const EntryHeader *header)
{
	return age_of(header) < (uint64) header->lifetime + options->stale_if_error;
}

/* Can the entry never be served again? */
bool
entry_is_dead(const CacheOptions *options, const EntryHeader *header)
{
	return !entry_is_within_hot_ttl(options, header) &&
		   !entry_is_within_stale_if_error(options, header);
}

static inline Size
packed_size(HeapTupleHeader row)
{
	return MAXALIGN(HeapTupleHeaderGetDatumLength(row));
}

static Size
rows_size(const Answer *answer)
{
	Size size = 0;

	if (answer->row_count == 1)
		return HeapTupleHeaderGetDatumLength(answer->first_row) -
			   OMITTED_HEADER;
	for (int64 i = 0; i < answer->row_count; i++)
		size += packed_size(answer_row(answer, i));
	return size;
}

static const void *
pack_rows(const Answer *answer, Size size)
{
	char *packed;
	Size offset = 0;

	if (answer->row_count == 1)
		return (char *) answer->first_row + OMITTED_HEADER;
	packed = palloc0(size);
	for (int64 i = 0; i < answer->row_count; i++)
	{
		HeapTupleHeader row = answer_row(answer, i);

		memcpy(packed + offset, row, HeapTupleHeaderGetDatumLength(row));
		offset += packed_size(row);
	}
	Assert(offset == size);
	return packed;
}

static const void *
pack_json(const text *json, uint64 tag)
{
	char *packed = palloc(VARSIZE(json) + sizeof(tag));

	memcpy(packed, json, VARSIZE(json));
	memcpy(packed + VARSIZE(json), &tag, sizeof(tag));
	return packed;
}

static bool
has_storable_json(const Request *request, const Answer *answer)
{
	return answer->json &&
		   !(request->definition->analysis.row_traits & TRAIT_PRINTS_CATALOG);
}

/* Fill in the sections that fit.  Returns false if that leaves no value. */
static bool
pack(const Request *request, const Answer *answer, bool with_rows,
	 EntryHeader *header, const void **sections)
{
	Size limit = store_max_value_size();
	Size rows = answer->spill ? SIZE_MAX : rows_size(answer);
	Size json = has_storable_json(request, answer) ?
					VARSIZE(answer->json) + sizeof(request->json_tag) :
					0;

	if (json > 0 && json <= limit && (!with_rows || rows > limit))
		rows = 0;
	if (rows > limit)
		return false;
	header->rows_size = rows;
	header->has_one_row = answer->row_count == 1;
	header->json_size = rows + json <= limit ? json : 0;
	if (header->rows_size > 0)
		sections[SECTION_ROWS] = pack_rows(answer, rows);
	if (header->json_size > 0)
		sections[SECTION_JSON] = pack_json(answer->json, request->json_tag);
	return true;
}

static inline bool
read_json(const Request *request, Answer *answer, const EntryRef *entry)
{
	text *json;

	if (entry->header.json_size == 0 ||
		!(json = store_copy_section(entry, SECTION_JSON, 0)) ||
		memcmp((char *) json + VARSIZE(json), &request->json_tag,
			   sizeof(request->json_tag)) != 0)
		return false;
	answer->json = json;
	answer->row_count = 1;
	return true;
}

static inline bool
read_one_row(const Request *request, Answer *answer, const EntryRef *entry)
{
	HeapTupleHeader row =
		store_copy_section(entry, SECTION_ROWS, OMITTED_HEADER);

	if (!row)
		return false;
	memcpy(row, request->definition->analysis.row_header, OMITTED_HEADER);
	HeapTupleHeaderSetDatumLength(row,
								  OMITTED_HEADER + entry->header.rows_size);
	answer->first_row = row;
	answer->row_count = 1;
	return true;
}

static pg_noinline bool
read_rows(Answer *answer, const EntryRef *entry)
{
	char *packed = store_copy_section(entry, SECTION_ROWS, 0);
	Size offset = 0;

	if (!packed)
		return false;
	while (offset < entry->header.rows_size)
	{
		HeapTupleHeader row = (HeapTupleHeader) (packed + offset);

		answer_add_row(answer, row);
		offset += packed_size(row);
	}
	Assert(offset == entry->header.rows_size);
	return true;
}

/* Convert the row to JSON, and store that for the next caller. */
static pg_noinline void
add_json(const Request *request, Lookup *lookup, const EntryRef *entry)
{
	Answer *answer = &lookup->answer;
	const void *sections[SECTION_COUNT] = {0};
	EntryHeader header = entry->header;

	answer->json = answer_row_json(answer->first_row);
	sections[SECTION_EXTRA] = store_copy_section(entry, SECTION_EXTRA, 0);
	if (sections[SECTION_EXTRA] &&
		pack(request, answer, true, &header, sections) && header.json_size > 0)
		store_put(&lookup->key, header, sections,
				  (PutRules){.only_replaces = true});
}

/*
 * Copy out the answer of an entry that entry_check() allows.  Returns false if
 * the entry has gone, or has only JSON where rows are wanted.
 */
bool
entry_read(const Request *request, Lookup *lookup, const EntryRef *entry)
{
	bool wants_json = request->form == FORM_JSON;
	bool is_done;

	is_done = entry_is_negative(&entry->header) ||
			  (wants_json && read_json(request, &lookup->answer, entry));
	if (!is_done && entry->header.rows_size == 0)
	{
		lookup->wants_rows = true;
		return false;
	}
	if (!is_done && !(entry->header.has_one_row ?
						  read_one_row(request, &lookup->answer, entry) :
						  read_rows(&lookup->answer, entry)))
		return false;

	lookup->loaded_at = entry->header.loaded_at;
	lookup->lifetime = entry->header.lifetime;
	if (!is_done && wants_json && lookup->answer.row_count == 1)
		add_json(request, lookup, entry);
	return true;
}

static uint32
choose_lifetime(const CacheOptions *options, int64 ttl)
{
	double share = 1 - options->jitter * pg_prng_double(&pg_global_prng_state);

	if (ttl == 0)
		return 0;
	return (uint32) Max((double) Min(ttl, PG_UINT32_MAX) * share, 1);
}

static PutRules
rules_for(const Request *request)
{
	const CacheOptions *options = request->definition->options;

	return (PutRules){.admit_after =
						  request->purpose == PURPOSE_SERVE ?
							  Min(options->admit_after, cachethru_k) :
							  1,
					  .must_not_evict = request->purpose == PURPOSE_WARM,
					  .is_pinned = options_keep_loaded(options)};
}

/*
 * List the join words that a loaded answer depends on.  A writer that the
 * snapshot does not see has either stamped one already, and then this returns
 * NULL, or will change the digest when it does (invariant 1).
 */
static JoinWords *
collect_joins(const Request *request, const Lookup *lookup, Size *size)
{
	Load load = request_load(request);
	int count;
	uint32 *words =
		joinwords_collect(&load, lookup->values, lookup->hashes, &count);
	JoinWords *joins;

	if (!words)
		return NULL;
	*size = offsetof(JoinWords, words) + sizeof(uint32) * count;
	joins = palloc(*size);
	memcpy(joins->words, words, sizeof(uint32) * count);
	return *size <= PG_UINT16_MAX &&
				   read_join_words(request, words, count, &joins->digest) ?
			   joins :
			   NULL;
}

/* Returns false if the entry must not be stored. */
static bool
add_extra(const Request *request, const Lookup *lookup, EntryHeader *header,
		  const void **sections)
{
	bool has_joins = request->definition->analysis.join_order != NIL;
	Size size = 0;

	if (has_joins)
		sections[SECTION_EXTRA] = collect_joins(request, lookup, &size);
	else if (request->definition->options->uses_workers)
		sections[SECTION_EXTRA] = reloadinfo_make(request, &size);
	header->extra_size = size;
	header->extra_kind = size == 0 ? EXTRA_NOTHING :
						 has_joins ? EXTRA_JOIN_WORDS :
									 EXTRA_RELOAD_INFO;
	return !has_joins || sections[SECTION_EXTRA];
}

/* Store a loaded answer.  Returns false if loading it again would not help. */
bool
entry_write(const Request *request, Lookup *lookup, TimestampTz load_started)
{
	const CacheOptions *options = request->definition->options;
	bool is_negative = lookup->answer.row_count == 0;
	const void *sections[SECTION_COUNT] = {0};
	EntryHeader header = {
		.digest = lookup->digest,
		.loaded_at = store_time(options->is_exact ?
									load_started :
									GetCurrentTransactionStartTimestamp()),
		.lifetime = choose_lifetime(
			options, is_negative ? options->negative_ttl : options->ttl)};
	PutRules rules = rules_for(request);
	StoreResult result;

	Assert(request->verdict.may_store && request->verdict.is_permitted);
	Assert(lookup->outcome == COUNTER_MISSES);
	if (lookup->answer.is_outdated)
		return true;

	/*
	 * An entry that has expired while loading can only be served as a hot one.
	 */
	rules.is_hot = entry_has_expired(&header);
	if ((is_negative && options->negative_ttl == 0) ||
		(rules.is_hot &&
		 (is_negative || !entry_is_within_hot_ttl(options, &header))))
	{
		/* The key is gone, so its old rows must not be served as stale ones. */
		if (options->uses_workers && is_negative)
			store_remove(&lookup->key, header.loaded_at);
		return false;
	}
	if (!pack(request, &lookup->answer,
			  lookup->wants_rows || !loader_is_cheap(&request->reader->loader),
			  &header, sections))
	{
		request->reader->pending->counts[COUNTER_OVERSIZED]++;
		return false;
	}
	if (!add_extra(request, lookup, &header, sections))
		return false;

	result = store_put(&lookup->key, header, sections, rules);
	lookup->found_no_room = result == STORE_FULL;
	if (result != STORE_DONE)
		return true;
	lookup->loaded_at = header.loaded_at;
	lookup->lifetime = header.lifetime;
	if (request->purpose != PURPOSE_RELOAD)
		reloadinfo_note_use(request);
	return true;
}
