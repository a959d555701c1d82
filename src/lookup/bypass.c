/*
 * bypass.c
 *		The rules for when a lookup may not use the cache.
 *
 * They are in order of how long they hold.  The other reasons in reasons.h are
 * what comes to light on the way: an unsettled stamp word, a key that is too
 * long, and what a load was seen to do.
 */
#include "postgres.h"

#include "access/gin.h"
#include "access/parallel.h"
#include "access/xact.h"
#include "utils/rls.h"

#include "define/cleanups.h"
#include "lookup/bypass.h"
#include "settings.h"
#include "util/compat.h"

static bool
any_locked_for_writing(List *relations)
{
	ListCell *cell;

	foreach(cell, relations)
	{
		if (compat_holds_lock(lfirst_oid(cell), RowExclusiveLock))
			return true;
	}
	return false;
}

/*
 * Has this transaction changed what the source reads?  This goes by its locks,
 * because RETURNING or an earlier trigger can see a write before our trigger
 * fires (invariant 5).  Rolling back a savepoint undoes both the write and the
 * lock.
 */
static BypassReason
for_own_writes(const Definition *definition)
{
	const Analysis *analysis = &definition->analysis;

	if (!xact_state->has_written &&
		!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return BYPASS_NONE;
	if (IsParallelWorker())
		return BYPASS_PARALLEL_WORKER;
	if (any_locked_for_writing(analysis->relations) ||
		any_locked_for_writing(analysis->related))
		return BYPASS_OWN_WRITE;
	if ((analysis->reads_unknown || analysis->reads_foreign) &&
		(xact_state->has_written ||
		 GetCurrentCommandId(false) != FirstCommandId))
		return BYPASS_ANY_OWN_WRITE;
	if (xact_state->may_have_own_ddl)
		return BYPASS_OWN_DDL;
	if (cleanups_has_invalidated(definition->source->id))
		return BYPASS_OWN_INVALIDATION;
	return BYPASS_NONE;
}

/* These hold for every caller. */
BypassReason
bypass_for_cache(const Definition *definition, CacheSlot cache,
				 Snapshot snapshot, const SnapshotBounds *bounds)
{
	if (definition->problem) /* such as a missing trigger; invariant 9 */
		return BYPASS_DEFINITION;
	if (cache.generation == 0)
		return BYPASS_NO_SLOT;
	if (snapshot->takenDuringRecovery)
		return definition->options->is_exact ? BYPASS_STANDBY : BYPASS_NONE;
	if (!stamps_cover(bounds)) /* invariant 8 */
		return BYPASS_OLD_PREPARED;
	return BYPASS_NONE;
}

/*
 * The rules whose outcome holds as long as a verdict does.  "access" is the
 * result of privileges_check().
 */
BypassReason
bypass_for_caller(const Definition *definition, CacheSlot cache,
				  Snapshot snapshot, const SnapshotBounds *bounds,
				  BypassReason access)
{
	BypassReason reason;

	if (!cachethru_enabled)
		return BYPASS_DISABLED;
	if (snapshot->snapshot_type != SNAPSHOT_MVCC)
		return BYPASS_ODD_SNAPSHOT;
	if ((reason = bypass_for_cache(definition, cache, snapshot, bounds)))
		return reason;
	if (access)
		return access;
	if (IsolationIsSerializable())
		return BYPASS_SERIALIZABLE;
	return for_own_writes(definition);
}

/* These can change within a statement, and so are checked on every call. */
BypassReason
bypass_for_settings(const Analysis *analysis)
{
	if (unlikely(GinFuzzySearchLimit != 0))
		return BYPASS_FUZZY_SEARCH;
	if (unlikely(compat_restricts_relation_kinds()))
		return BYPASS_RESTRICTED_KINDS;

	/* An entry may have been loaded under a policy, which is now an error. */
	if (unlikely(!row_security) && analysis->reads_unknown)
		return BYPASS_ROW_SECURITY_OFF;
	return BYPASS_NONE;
}

BypassReason
bypass_for_key(KeyKind kind)
{
	if (likely(kind == KEY_ORDINARY))
		return BYPASS_NONE;
	return kind == KEY_MATCHES_NOTHING ? BYPASS_IMPOSSIBLE_KEY :
										 BYPASS_KEY_TYPE;
}

/* For users.  Returns NULL for BYPASS_NONE. */
const char *
bypass_describe(BypassReason reason, const Definition *definition)
{
	if (reason == BYPASS_NONE)
		return NULL;
	return reason == BYPASS_DEFINITION ? definition->problem :
										 reason_text(reason);
}
