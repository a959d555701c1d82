/*
 * ddlstamps.h
 *		Stamping the DDL words for a transaction's catalog changes.
 */
#ifndef CACHETHRU_DDLSTAMPS_H
#define CACHETHRU_DDLSTAMPS_H

extern void ddlstamps_init(void);
extern void ddlstamps_note_object(Oid catalog);
extern void ddlstamps_note_drop(Oid relid);
extern void ddlstamps_stamp(bool is_prepare);
extern void ddlstamps_commit_prepared(void);

#endif
