/*
 * analysis.c
 *		The result of analyzing a source.
 */
#include "postgres.h"

#include "analyze/analysis.h"

/* Returns NULL if the cache has no Dependency on that table. */
Dependency *
analysis_dependency(const Analysis *analysis, Oid relid)
{
	ListCell *cell;

	foreach(cell, analysis->dependencies)
	{
		if (((Dependency *) lfirst(cell))->relid == relid)
			return lfirst(cell);
	}
	return NULL;
}

/* Raise the refusal as an error, if there is one. */
void
analysis_require_cacheable(const Analysis *analysis)
{
	if (analysis->refusal.message)
		ereport(ERROR, (errcode(analysis->refusal.sqlstate),
						errmsg("cannot cache \"%s\": %s", analysis->source.name,
							   analysis->refusal.message),
						errhint("%s", analysis->refusal.hint)));
}
