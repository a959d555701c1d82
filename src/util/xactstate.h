/*
 * xactstate.h
 *		What this transaction has done that matters to the cache.
 */
#ifndef CACHETHRU_XACTSTATE_H
#define CACHETHRU_XACTSTATE_H

typedef struct XactState
{
	uint64 number; /* counts this backend's transactions */

	/*
	 * A verdict (see reader.h) holds only while this stays the same.  Each
	 * event below that could change one advances it.
	 */
	uint64 epoch;

	bool has_written;		   /* a foreign write takes no xid */
	bool may_have_own_ddl;	   /* on a catalog that results depend on */
	bool snapshot_is_imported; /* so its age is unknown */
	bool only_analyzed;		   /* it has run nothing but VACUUM or ANALYZE */
} XactState;

extern const XactState *const xact_state;

extern void xactstate_note_write(void);
extern void xactstate_note_invalidation(void);
extern void xactstate_note_catalog_change(bool may_be_own);
extern void xactstate_note_imported_snapshot(void);
extern void xactstate_note_command(bool only_analyzes);
extern void xactstate_abort_subtransaction(void);
extern void xactstate_end_transaction(void);

#endif
