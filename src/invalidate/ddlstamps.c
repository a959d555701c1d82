/*
 * ddlstamps.c
 *		Stamping the DDL words for a transaction's catalog changes.
 *
 * PostgreSQL must itself tell every backend about TRUNCATE, rewrites, altered
 * triggers, replaced functions and all other DDL.  Reading its invalidation
 * messages just before the commit is therefore complete, where a list of
 * commands would not be.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_conversion.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_transform.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "postmaster/autovacuum.h"
#include "storage/sinval.h"
#include "util/catalogchanges.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/syscache.h"

#include "invalidate/ddlstamps.h"
#include "invalidate/words.h"
#include "util/compat.h"
#include "util/unpromised.h"
#include "util/xactstate.h"

/*
 * Catalogs that can change a result, but change too seldom to deserve a
 * callback each.  A change to one is announced as a change to pg_operator,
 * which also makes every session look up the names in its kept plans again.
 */
static const Oid rare_catalogs[] = {
	AccessMethodOperatorRelationId,
	AccessMethodProcedureRelationId,
	CastRelationId,
	CollationRelationId,
	ConversionRelationId,
	OperatorClassRelationId,
	TransformRelationId,
	TSConfigRelationId,
	TSDictionaryRelationId,
};

/*
 * The words that this transaction has stamped for DDL whose invalidation
 * messages are not sent yet.  Readers bypass until they are (invariant 6).
 */
static StampWord **in_flight_words;
static int in_flight_count;
static bool is_committing_prepared;

static List *dropped_temporaries; /* in this transaction */

/*
 * A session's first temporary table may create its temporary schemas, which
 * changes no cached result.
 */
static bool
is_own_temp_schema(const SharedInvalCatcacheMsg *message)
{
	Oid schema;
	Oid toast_schema;

	if (message->id != NAMESPACEOID)
		return false;
	GetTempNamespaceState(&schema, &toast_schema);
	return message->hashValue ==
			   GetSysCacheHashValue1(NAMESPACEOID, ObjectIdGetDatum(schema)) ||
		   message->hashValue ==
			   GetSysCacheHashValue1(NAMESPACEOID,
									 ObjectIdGetDatum(toast_schema));
}

static bool
is_in_temp_schema(Oid relid)
{
	return relid >= FirstNormalObjectId &&
		   isTempOrTempToastNamespace(get_rel_namespace(relid));
}

/* Call while the relation still exists. */
void
ddlstamps_note_drop(Oid relid)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	if (is_in_temp_schema(relid))
		dropped_temporaries = lappend_oid(dropped_temporaries, relid);
	MemoryContextSwitchTo(caller);
}

static int
compare_oid_cells(const void *a, const void *b)
{
	return list_oid_cmp(a, b);
}

/*
 * No cache reads a temporary relation.  Some programs create thousands, and
 * since relations share words, stamping those would soon invalidate every
 * cache.  dropped_temporaries must be sorted.
 */
static bool
is_temporary(Oid relid)
{
	ListCell wanted = {.oid_value = relid};

	return is_in_temp_schema(relid) ||
		   (dropped_temporaries != NIL &&
			bsearch(&wanted, list_head(dropped_temporaries),
					list_length(dropped_temporaries), sizeof(ListCell),
					compare_oid_cells));
}

/* The word to stamp for a message, or NULL if no cache can depend on it. */
static StampWord *
word_for(const SharedInvalidationMessage *message)
{
	if (message->id == SHAREDINVALRELCACHE_ID && OidIsValid(message->rc.relId))
		return is_temporary(message->rc.relId) ?
				   NULL :
				   relation_word(message->rc.relId);
	if (message->id == SHAREDINVALRELCACHE_ID ||
		message->id == SHAREDINVALCATALOG_ID)
		return catalog_word();
	if (catalogchanges_is_role_cache(message->id))
		return role_word();
	if (catalogchanges_is_object_cache(message->id) &&
		!is_own_temp_schema(&message->cc))
		return catalog_word();
	return NULL;
}

/* Call before a commit or a PREPARE (invariant 1). */
void
ddlstamps_stamp(bool is_prepare)
{
	SharedInvalidationMessage *messages;
	StampWord **words;
	int message_count;
	int count = 0;

	Assert(IsTransactionState());
	Assert(in_flight_count == 0);

	/*
	 * Snapshots do not show VACUUM's xid, so its stamp would look settled too
	 * early (invariant 7).  Neither it nor ANALYZE changes any result.
	 */
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		unpromised_is_hidden_from_snapshots() || AmAutoVacuumWorkerProcess() ||
		xact_state->only_analyzed)
		return;

	message_count = unpromised_pending_invalidations(&messages);
	if (message_count == 0)
		return;
	list_sort(dropped_temporaries, list_oid_cmp);
	words = MemoryContextAlloc(TopTransactionContext,
							   sizeof(StampWord *) * message_count);
	for (int i = 0; i < message_count; i++)
	{
		words[count] = word_for(&messages[i]);
		if (words[count])
			count++;
	}
	if (count == 0)
		return;

	if (is_prepare)
		stamps_note_prepared_ddl();
	stamps_begin_ddl(words, count);
	in_flight_words = words;
	in_flight_count = count;
	stamp_words(words, count);
	stamps_note_ddl_activity();
}

/* Call before COMMIT PREPARED. */
void
ddlstamps_commit_prepared(void)
{
	if (!is_committing_prepared)
		is_committing_prepared = stamps_begin_prepared_ddl();
}

/*
 * Let readers use the new words (invariant 6).  A resource release callback is
 * the first that runs after the invalidation messages have been sent.
 */
static void
end_in_flight(ResourceReleasePhase phase, bool is_commit, bool is_top_level,
			  void *arg)
{
	if (!unpromised_has_sent_invalidations(phase))
		return;
	if (in_flight_count > 0)
		stamps_end_ddl(in_flight_words, in_flight_count);
	if (is_committing_prepared)
		stamps_end_prepared_ddl();
	in_flight_count = 0;
	is_committing_prepared = false;
	dropped_temporaries = NIL;
}

/* An object in this catalog has been created, altered or dropped. */
void
ddlstamps_note_object(Oid catalog)
{
	for (Size i = 0; i < lengthof(rare_catalogs); i++)
	{
		if (rare_catalogs[i] == catalog)
			unpromised_announce_catalog_change();
	}
}

void
ddlstamps_init(void)
{
	RegisterResourceReleaseCallback(end_in_flight, NULL);
}
