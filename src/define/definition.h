/*
 * definition.h
 *		A backend's analyzed definitions, kept up to date by invalidation.
 */
#ifndef CACHETHRU_DEFINITION_H
#define CACHETHRU_DEFINITION_H

#include "lib/ilist.h"

#include "analyze/analysis.h"
#include "define/label.h"
#include "invalidate/words.h"
#include "util/catalogchanges.h"
#include "util/xactstate.h"

/* Stays in memory until its transaction ends, even once it is invalid. */
typedef struct Definition
{
	const Source *source;		 /* points into analysis */
	const CacheOptions *options; /* the same as source->options */
	Analysis analysis;
	const char *problem; /* why no lookup can use the cache, or NULL */
	bool has_filter;

	/* The words that an entry depends on; unset without shared memory. */
	uint64 name_hash;
	StampWord *whole_word;
	int key_words_count;
	KeyWords *key_words;
	List *ddl_words; /* catalog_word() comes first */

	bool is_valid; /* no invalidation has arrived for it */
	CatalogChanges checked_at;
	bool is_complete; /* it has a label, and the analysis finished */
	Oid parsed_as;	  /* these two if analysis.parses_code */
	char *parsed_path;
	MemoryContext context;
	struct Reader *reader; /* for the read path to keep its state in */

	/* Private to definition.c. */
	struct DefinitionEntry *entry;
	dlist_node node;
	List *links;
} Definition;

extern void definitions_init(void);
extern Definition *definition_get(Oid relid);
extern Definition *definition_find(Oid relid);
extern Definition *definition_uncached(Oid relid, List *key_attnos);
extern bool definition_is_current(const Definition *definition);
extern void definitions_end_transaction(void);

#endif
