/*
 * triggers.h
 *		The one trigger on each table, which all its caches share.
 */
#ifndef CACHETHRU_TRIGGERS_H
#define CACHETHRU_TRIGGERS_H

#include "nodes/parsenodes.h"

#include "analyze/analysis.h"

/* A cache whose watches are to come off the tables that it does not read. */
typedef struct PruneRequest
{
	char *cache_name;
	List *kept_tables; /* OIDs */
} PruneRequest;

extern char *triggers_explain_gap(const Analysis *analysis);
extern bool triggers_may_remove_watches(const Analysis *analysis);
extern List *triggers_plan(const Analysis *analysis, Oid role,
						   bool is_requested, MemoryContext results);
extern void triggers_revise(List *revisions, bool is_requested);
extern PruneRequest *triggers_prune_request(const char *cache_name,
											const Analysis *in_use,
											MemoryContext results);
extern void triggers_prune(List *requests, bool keep_trying);
extern List *triggers_cache_names(Oid relid);
extern void triggers_restore_always(Oid oid);
extern void triggers_prepare_create(const CreateTrigStmt *statement);
extern void triggers_prepare_attach(const AlterTableStmt *statement);

#endif
