/*
 * definition.c
 *		A backend's analyzed definitions, kept up to date by invalidation.
 *
 * A backend may hold thousands, so neither a message nor the end of a
 * transaction visits any but those that it concerns.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "analyze/analyze.h"
#include "analyze/watch.h"
#include "define/definition.h"
#include "define/triggers.h"
#include "util/compat.h"

/* Roles and search paths for which one source's analysis is kept. */
#define MAX_KEPT_DEFINITIONS 16

/* The size of the hash table of RelationLinks. */
#define LINK_BUCKETS 4096

typedef struct DefinitionEntry
{
	SourceId source;   /* hash key */
	List *definitions; /* the newest first; several only if it parses_code */
	bool needs_sweep;
	slist_node sweep_node;
} DefinitionEntry;

/* Leads from a relation to a definition that its invalidation makes invalid. */
typedef struct RelationLink
{
	dlist_node node;
	Oid relid;
	Definition *definition;
} RelationLink;

static HTAB *definitions;
static DefinitionEntry *last_entry; /* spares most statements a search */
static slist_head unswept_entries;

/* Each valid definition is in one list.  Only built ones have links. */
static dlist_head unbuilt_definitions;
static dlist_head built_definitions;
static dlist_head link_buckets[LINK_BUCKETS];

/* Have the end of the transaction free the entry's unusable definitions. */
static void
sweep_later(DefinitionEntry *entry)
{
	if (!entry->needs_sweep)
		slist_push_head(&unswept_entries, &entry->sweep_node);
	entry->needs_sweep = true;
}

static void
invalidate(Definition *definition)
{
	ListCell *cell;

	if (!definition->is_valid)
		return;
	definition->is_valid = false;
	dlist_delete(&definition->node);
	foreach(cell, definition->links)
		dlist_delete(&((RelationLink *) lfirst(cell))->node);
	sweep_later(definition->entry);
}

static void
invalidate_all(dlist_head *list)
{
	while (!dlist_is_empty(list))
		invalidate(dlist_head_element(Definition, node, list));
}

/*
 * Definitions that are being built have no links yet.  Their lists suffice,
 * since an analysis lists each relation before it looks at it.
 */
static void
invalidate_unbuilt(Oid relid)
{
	dlist_mutable_iter position;

	dlist_foreach_modify(position, &unbuilt_definitions)
	{
		Definition *definition =
			dlist_container(Definition, node, position.cur);

		if (source_id_of_relation(relid) == definition->entry->source ||
			list_member_oid(definition->analysis.relations, relid) ||
			list_member_oid(definition->analysis.related, relid))
			invalidate(definition);
	}
}

/* Returns NULL if no built definition that is still valid depends on it. */
static Definition *
find_dependent(Oid relid)
{
	dlist_iter position;

	dlist_foreach(position, &link_buckets[relid % LINK_BUCKETS])
	{
		RelationLink *link = dlist_container(RelationLink, node, position.cur);

		if (link->relid == relid)
			return link->definition;
	}
	return NULL;
}

static void
relation_changed(Oid relid)
{
	Definition *definition;

	if (!OidIsValid(relid))
	{
		invalidate_all(&unbuilt_definitions);
		invalidate_all(&built_definitions);
		return;
	}
	invalidate_unbuilt(relid);
	while ((definition = find_dependent(relid)) != NULL)
		invalidate(definition);
}

void
definitions_init(void)
{
	catalogchanges_listen(CHANGE_OF_RELATION, relation_changed);
	catalogchanges_listen(CHANGE_OF_OBJECT, relation_changed);
}

static void
add_key_words(Definition *definition, uint32 parts)
{
	KeyWords *key_words = definition->key_words;

	for (int i = 0; i < definition->key_words_count; i++)
	{
		if (key_words[i].parts == parts)
			return;
	}
	if (parts == 0)
		return;
	definition->key_words = repalloc(
		key_words, sizeof(KeyWords) * (definition->key_words_count + 1));
	definition->key_words[definition->key_words_count++] =
		make_key_words(definition->name_hash, parts);
}

static void
find_key_words(Definition *definition)
{
	const Analysis *analysis = &definition->analysis;
	ListCell *dependency;
	ListCell *watch;

	/* cache_invalidate() relies on the whole key's words being first. */
	definition->key_words = palloc(sizeof(KeyWords));
	add_key_words(
		definition,
		(uint32) ((UINT64CONST(1) << analysis->source.key_count) - 1));

	foreach(dependency, analysis->dependencies)
	{
		foreach(watch, ((Dependency *) lfirst(dependency))->watches)
		{
			if (((Watch *) lfirst(watch))->join_number == 0)
				add_key_words(definition, watch_words(lfirst(watch)).parts);
		}
	}
}

static void
find_words(Definition *definition)
{
	const Analysis *analysis = &definition->analysis;
	List *words = list_make1(catalog_word());
	ListCell *cell;

	foreach(cell, list_concat_copy(analysis->relations, analysis->related))
		words = lappend(words, relation_word(lfirst_oid(cell)));
	if (analysis->reads_role || analysis->settings != NIL)
		words = lappend(words, role_word());
	definition->ddl_words = words;

	definition->name_hash = name_hash(definition->options->name);
	definition->whole_word = whole_word(definition->name_hash);
	find_key_words(definition);
}

static void
build(Definition *definition, Label *label)
{
	Analysis *analysis = &definition->analysis;

	definition->source = &analysis->source;
	definition->options = &label->options;
	definition->parsed_as = GetUserId();
	definition->parsed_path = pstrdup(namespace_search_path);
	analyze_source(analysis, label_source(label));

	/* A problem makes lookups bypass; a missing watch is one (invariant 9). */
	if (!segment_attached)
		definition->problem = "cachethru is not in shared_preload_libraries";
	else if (analysis->refusal.message)
		definition->problem = psprintf("the source cannot be cached: %s",
									   analysis->refusal.message);
	else
		definition->problem = triggers_explain_gap(analysis);

	definition->has_filter =
		label->options.bloom && !definition->problem &&
		list_length(((TableRef *) linitial(analysis->tables))->terms) ==
			analysis->source.key_count;
	if (segment_attached)
		find_words(definition);
	definition->is_complete = true;
}

static bool
suits_caller(const Definition *definition)
{
	return definition->is_valid && definition->is_complete &&
		   (!definition->analysis.parses_code ||
			(definition->parsed_as == GetUserId() &&
			 strcmp(definition->parsed_path, namespace_search_path) == 0));
}

/* May a name in a function's text, or a domain, have a new meaning? */
static inline bool
needs_recheck(const Definition *definition)
{
	const Analysis *analysis = &definition->analysis;
	const CatalogChanges *then = &definition->checked_at;

	return then->all != catalog_changes->all &&
		   (analysis->uses_any_name ||
			(analysis->checks_domains &&
			 then->of_types != catalog_changes->of_types) ||
			(analysis->parses_code &&
			 then->of_roles != catalog_changes->of_roles));
}

bool
definition_is_current(const Definition *definition)
{
	return !needs_recheck(definition) && suits_caller(definition);
}

static DefinitionEntry *
entry_for(SourceId source)
{
	DefinitionEntry *entry;
	bool found;

	if (last_entry && last_entry->source == source)
		return last_entry;
	if (unlikely(!definitions))
	{
		HASHCTL control = {.keysize = sizeof(SourceId),
						   .entrysize = sizeof(DefinitionEntry)};

		definitions = hash_create("cachethru definitions", 16, &control,
								  HASH_ELEM | HASH_BLOBS);
	}
	entry = hash_search(definitions, &source, HASH_ENTER, &found);
	if (!found)
		*entry = (DefinitionEntry){.source = source};
	return last_entry = entry;
}

static void
add_links(Definition *definition, List *relids)
{
	ListCell *cell;

	Assert(definition->is_valid);

	foreach(cell, relids)
	{
		RelationLink *link = palloc(sizeof(RelationLink));

		*link =
			(RelationLink){.relid = lfirst_oid(cell), .definition = definition};
		definition->links = lappend(definition->links, link);
		dlist_push_head(&link_buckets[link->relid % LINK_BUCKETS], &link->node);
	}
}

/*
 * Build a definition.  It is listed first, so that invalidations that arrive
 * during the analysis reach it.
 */
static Definition *
add_definition(DefinitionEntry *entry)
{
	MemoryContext context = AllocSetContextCreate(
		CacheMemoryContext, "cachethru definition", ALLOCSET_SMALL_SIZES);
	Definition *definition =
		MemoryContextAllocZero(context, sizeof(Definition));
	MemoryContext caller = MemoryContextSwitchTo(CacheMemoryContext);
	Label *label;

	definition->context = context;
	definition->entry = entry;
	definition->checked_at = *catalog_changes;
	entry->definitions = lcons(definition, entry->definitions);
	sweep_later(entry);
	definition->is_valid = true;
	dlist_push_head(&unbuilt_definitions, &definition->node);

	MemoryContextSwitchTo(context);
	label = label_read(source_id_relation(entry->source));
	if (label)
		build(definition, label);
	if (definition->is_valid)
	{
		add_links(definition, definition->analysis.relations);
		add_links(definition, definition->analysis.related);
		dlist_delete(&definition->node);
		dlist_push_head(&built_definitions, &definition->node);
	}
	MemoryContextSwitchTo(caller);
	return definition;
}

static void
discard(DefinitionEntry *entry, Definition *definition)
{
	Assert(list_member_ptr(entry->definitions, definition));

	invalidate(definition);
	entry->definitions = list_delete_ptr(entry->definitions, definition);
	MemoryContextDelete(definition->context);
}

/*
 * The caller holds a lock on the source.  Returns NULL if it has no cache.  An
 * invalidation that arrives meanwhile can leave the result already invalid.
 */
Definition *
definition_find(Oid relid)
{
	DefinitionEntry *entry = entry_for(source_id_of_relation(relid));
	Definition *old = NULL;
	Definition *new;

	Assert(IsTransactionState());
	Assert(compat_holds_lock(relid, AccessShareLock));

	for (int i = 0; !old && i < list_length(entry->definitions); i++)
	{
		if (suits_caller(list_nth(entry->definitions, i)))
			old = list_nth(entry->definitions, i);
	}
	if (old && !needs_recheck(old))
		return old;

	new = add_definition(entry);
	if (!new->is_complete)
	{
		discard(entry, new);
		return NULL;
	}

	/*
	 * If nothing has changed, keep the old one.  A replaced definition stays in
	 * memory until the transaction ends, since a lookup further up the stack
	 * may be using it, and other sessions' temporary tables can cause many
	 * rechecks.
	 */
	if (old && old->is_valid && !new->problem && !old->problem &&
		old->analysis.fingerprint == new->analysis.fingerprint)
	{
		old->checked_at = new->checked_at;
		discard(entry, new);
		return old;
	}
	if (old)
	{
		invalidate(old);
		xactstate_note_catalog_change(false);
	}
	return new;
}

Definition *
definition_get(Oid relid)
{
	Definition *definition = definition_find(relid);

	if (!definition)
		label_report_missing(relid);
	return definition;
}

/*
 * A definition for querying a source that has no cache.  It lasts until the
 * transaction ends.
 */
Definition *
definition_uncached(Oid relid, List *key_attnos)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
	Definition *definition = palloc0(sizeof(Definition));
	Label *label = label_make(
		relid, options_to_json("", list_length(key_attnos), NULL, NULL));

	Assert(list_length(key_attnos) <= MAX_KEY_COLUMNS);

	for (int part = 0; part < list_length(key_attnos); part++)
		label->key_attnos[part] = (AttrNumber) list_nth_int(key_attnos, part);
	definition->context = TopTransactionContext;
	build(definition, label);
	MemoryContextSwitchTo(caller);
	return definition;
}

static void
sweep(DefinitionEntry *entry)
{
	Assert(entry->needs_sweep);

	for (int i = list_length(entry->definitions) - 1; i >= 0; i--)
	{
		Definition *definition = list_nth(entry->definitions, i);

		if (!definition->is_valid || !definition->is_complete ||
			definition->analysis.is_provisional || i >= MAX_KEPT_DEFINITIONS)
			discard(entry, definition);
	}
}

void
definitions_end_transaction(void)
{
	Assert(!IsTransactionState());

	while (!slist_is_empty(&unswept_entries))
	{
		DefinitionEntry *entry = slist_container(
			DefinitionEntry, sweep_node, slist_pop_head_node(&unswept_entries));

		sweep(entry);
		entry->needs_sweep = false;
		last_entry = NULL;
		if (entry->definitions == NIL)
			hash_search(definitions, &entry->source, HASH_REMOVE, NULL);
	}
}
