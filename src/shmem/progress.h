/*
 * progress.h
 *		How far each running warm-up or filter build has come.
 */
#ifndef CACHETHRU_PROGRESS_H
#define CACHETHRU_PROGRESS_H

#include "nodes/pg_list.h"

#include "util/sourceid.h"

typedef enum Phase
{
	PHASE_NONE,
	PHASE_WARMING,
	PHASE_BUILDING_FILTER
} Phase;

typedef struct Progress
{
	Phase phase;
	int pid;
	SourceId source;
	int64 done;	 /* keys, or rows */
	int64 total; /* an estimate, unless the keys were given */
} Progress;

extern void progress_attach(bool create);
extern void progress_report(Phase phase, SourceId source, int64 done,
							int64 total);
extern void progress_end(void);
extern List *progress_list(void);

#endif
