/*
 * staleness.h
 *		Where a TTL cache may answer a plain SELECT with old rows.
 */
#ifndef CACHETHRU_STALENESS_H
#define CACHETHRU_STALENESS_H

#include "executor/execdesc.h"

extern bool staleness_is_accepted(void);

/* For the hooks. */
extern bool staleness_query_lasts(const QueryDesc *query);
extern bool staleness_command_lasts(const Node *command);
extern void staleness_forbid(void);
extern void staleness_allow(void);
extern void staleness_forbid_until_end(const QueryDesc *query);

#endif
