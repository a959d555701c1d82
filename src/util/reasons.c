/*
 * reasons.c
 *		Why a lookup bypasses the cache, in words.
 */
#include "postgres.h"

#include "util/reasons.h"

#define READ_FIRST "Read before you write, or in another transaction."
#define SHORT_TRANSACTIONS "Keep readers' and writers' transactions short."
#define MOVE_OUT "Move that out of the source's functions."

typedef struct Wording
{
	const char *text;	/* follows "because" */
	const char *advice; /* a sentence */
} Wording;

static const Wording wordings[BYPASS_REASON_COUNT] = {
	[BYPASS_DISABLED] = {"cachethru.enabled is off", "Turn it on."},
	[BYPASS_DEFINITION] = {"the cache cannot work as it is defined",
						   "See its reason in cache_definitions."},
	[BYPASS_NO_SLOT] = {"there are more caches than cachethru.memory allows",
						"Raise cachethru.memory, or drop a cache."},
	[BYPASS_STANDBY] =
		{"replayed writes fire no triggers, so an exact cache cannot "
		 "work on a standby",
		 "Read it on the primary, or use consistency => 'ttl'."},
	[BYPASS_OLD_PREPARED] =
		{"a transaction from before the server started is still "
		 "open; see pg_prepared_xacts",
		 "Commit it or roll it back."},
	[BYPASS_PRIVILEGE] =
		{"the caller lacks a privilege that the source may need",
		 "Grant it, on the tables and functions inside functions "
		 "too."},
	[BYPASS_ROW_SECURITY] =
		{"row security applies",
		 "Cache a view whose owner is exempt from the policies."},
	[BYPASS_ODD_SNAPSHOT] = {"the snapshot is not an ordinary one",
							 "Look keys up in an ordinary statement."},
	[BYPASS_SERIALIZABLE] =
		{"a serializable transaction must lock what it reads",
		 "Read in a REPEATABLE READ or READ COMMITTED transaction."},
	[BYPASS_PARALLEL_WORKER] =
		{"a parallel worker cannot tell what its transaction has "
		 "written",
		 READ_FIRST},
	[BYPASS_OWN_WRITE] = {"this transaction has written to the source",
						  READ_FIRST},
	[BYPASS_ANY_OWN_WRITE] =
		{"this transaction has written something that the source may "
		 "read",
		 READ_FIRST},
	[BYPASS_OWN_DDL] = {"this transaction may have changed the catalogs",
						READ_FIRST},
	[BYPASS_OWN_INVALIDATION] = {"this transaction has invalidated the cache",
								 READ_FIRST},
	[BYPASS_UNSEEN_DDL] =
		{"the source has changed since the snapshot was taken",
		 SHORT_TRANSACTIONS},
	[BYPASS_UNSEEN_INVALIDATION] =
		{"the cache was invalidated by a transaction that the "
		 "snapshot does not see",
		 SHORT_TRANSACTIONS},
	[BYPASS_UNSEEN_WRITE] =
		{"the key was written by a transaction that the snapshot "
		 "does not see",
		 SHORT_TRANSACTIONS},
	[BYPASS_FUZZY_SEARCH] = {"gin_fuzzy_search_limit is set", "Reset it."},
	[BYPASS_RESTRICTED_KINDS] = {"restrict_nonsystem_relation_kind is set",
								 "Reset it."},
	[BYPASS_ROW_SECURITY_OFF] =
		{"row_security is off, and the source calls an opaque "
		 "function",
		 "Turn it on."},
	[BYPASS_IMPOSSIBLE_KEY] = {"no row can have this key",
							   "That costs nothing: the source is not read."},
	[BYPASS_KEY_TYPE] = {"the key is not of its column's type",
						 "Pass the key in its own type, or as text."},
	[BYPASS_KEY_LENGTH] = {"the key is longer than 4096 bytes",
						   "Cache a view whose key is a hash of it."},
	[BYPASS_LOAD_WROTE] = {"the load wrote or locked rows", MOVE_OUT},
	[BYPASS_LOAD_COMMAND] = {"the load ran a statement that has a side effect",
							 MOVE_OUT},
	[BYPASS_LOAD_CALL] =
		{"the load called a function that has a side effect or reads "
		 "the session's state",
		 MOVE_OUT},
	[BYPASS_LOAD_TEMPORARY] = {"the load read a temporary table", MOVE_OUT},
	[BYPASS_LOAD_ROW_SECURITY] =
		{"row security applies to a table that the load read",
		 "Name the policies' settings in vary_by."},
	[BYPASS_LOAD_ROLE] = {"the load read something that other roles may see "
						  "differently",
						  "Use consistency => 'ttl' with vary_by, and not "
						  "trust_immutable."},
	[BYPASS_LOAD_PARALLEL] =
		{"a parallel worker of the load was under row security, or "
		 "had a side effect",
		 "Label the function PARALLEL UNSAFE."},
	[BYPASS_LOAD_NESTED] =
		{"the load looked up a cache that varies by a role or "
		 "setting that this one does not",
		 "Name that cache's settings in vary_by."},
	[BYPASS_LOAD_OUTDATED] =
		{"a table that the load read was emptied or rewritten after "
		 "the snapshot was taken",
		 SHORT_TRANSACTIONS},
	[BYPASS_LOAD_UNOBSERVABLE] =
		{"PL/pgSQL has had a side effect or read the session's state "
		 "in this transaction, and the load could do so unseen",
		 READ_FIRST},
	[BYPASS_NOT_APPLICATION] =
		{"the statement is not an application's own read",
		 "That is as it should be: old rows must not decide a write."},
	[BYPASS_PLAIN_IS_CHEAPER] =
		{"the statement's own plan costs less than a load",
		 "Load the keys with cache_warm(), or read all their "
		 "columns."},
};

const char *
reason_text(BypassReason reason)
{
	Assert(wordings[reason].text);
	return wordings[reason].text;
}

const char *
reason_advice(BypassReason reason)
{
	Assert(wordings[reason].advice);
	return wordings[reason].advice;
}
