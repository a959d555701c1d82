/*
 * latelocks.h
 *		Relations that a lookup could lock only after its snapshot was taken.
 */
#ifndef CACHETHRU_LATELOCKS_H
#define CACHETHRU_LATELOCKS_H

#include "nodes/plannodes.h"

#include "analyze/analysis.h"

extern bool latelocks_source_changed(const Analysis *analysis);
extern bool latelocks_table_changed(Oid relid);
extern bool latelocks_partition_changed(const Analysis *analysis,
										const PlannedStmt *load);
extern void latelocks_push_new_snapshot(bool is_allowed);

#endif
