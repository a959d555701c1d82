/*
 * ddlstamps.h
 *		The catch-all: stamping whatever a transaction changed in the catalogs.
 */
#ifndef CACHETHRU_DDLSTAMPS_H
#define CACHETHRU_DDLSTAMPS_H

#include "utils/inval.h"

/* Set by such a statement, and cleared by whatever runs within or after it. */
extern bool ddlstamps_only_analyzed;

extern void ddlstamps_init(void);
extern void catalogchanges_on_object(SyscacheCallbackFunction callback);
extern void catalogchanges_on_role(SyscacheCallbackFunction callback);
extern void ddlstamps_note_drop(Oid relid);
extern void ddlstamps_stamp(bool is_prepare);
extern void ddlstamps_commit_prepared(void);

#endif
