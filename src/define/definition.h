/*
 * definition.h
 *		A backend's analyzed definitions, kept up to date by invalidation.
 */
#ifndef CACHETHRU_DEFINITION_H
#define CACHETHRU_DEFINITION_H

#include "lib/ilist.h"

#include "analyze/analysis.h"
#include "invalidate/words.h"

/* How many invalidations this backend has received. */
typedef struct NewsCount
{
	uint64 all;
	uint64 of_types;
	uint64 of_roles; /* privileges decide which schemas of search_path count */
} NewsCount;

/* Stays in memory until its transaction ends, even once it is invalid. */
typedef struct Definition
{
	Oid relid;
	const CacheOptions *options;
	Analysis analysis;
	const char *bypass_reason; /* if no lookup can use the cache */
	bool has_filter;

	/* The words that an entry depends on; unset without shared memory. */
	uint64 name_hash;
	StampWord *whole_word;
	int key_words_count;
	KeyWords *key_words;
	List *ddl_words; /* the catalog's comes first */

	bool is_valid;
	NewsCount checked_at;
	bool is_complete;
	Oid parsed_as; /* these two if analysis.parses_code */
	char *parsed_path;
	MemoryContext context;
	struct Reader *reader; /* for the read path to keep its state in */

	/* Private to definition.c. */
	struct DefinitionEntry *entry;
	dlist_node node;
	List *interests;
} Definition;

/* Advances whenever a definition or a privilege may have changed. */
extern uint64 catalog_changes;

/* Advances with that, and whenever this backend may have lost a lock. */
extern uint64 definitions_epoch;

/* May this transaction have changed a catalog that results depend on? */
extern bool definitions_have_own_ddl;

extern void definitions_init(void);
extern Definition *definition_get(Oid relid);
extern Definition *definition_find(Oid relid);
extern Definition *definition_uncached(Oid relid, List *key_attnos);
extern bool definition_is_current(const Definition *definition);
extern void definitions_end_transaction(void);

#endif
