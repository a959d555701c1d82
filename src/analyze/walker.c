/*
 * walker.c
 *		How the walk over a source records what it finds.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "analyze/types.h"
#include "analyze/walker.h"
#include "shmem/hash.h"

/* Names in a message are at most NAMEDATALEN each. */
#define MAX_MESSAGE_SIZE 1024

/*
 * Record why the source cannot be cached, unless a reason is known already.
 * This returns, and the walk goes on.
 */
void
walker_refuse(Walker *walker, int sqlstate, const char *hint,
			  const char *format, ...)
{
	char message[MAX_MESSAGE_SIZE];
	va_list arguments;

	if (walker->result->refusal.message)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	walker->result->refusal = (Refusal){sqlstate, pstrdup(message), hint};
}

/*
 * The source does something that can change its result with no write, so an
 * exact cache is refused with the message "it <what> <object>".
 */
void
walker_needs_ttl(Walker *walker, const char *what, const char *object)
{
	walker->result->reads_time_settings = true;
	walker->input_count++;
	if (walker->result->source.options->is_exact)
		walker_refuse(walker, ERRCODE_FEATURE_NOT_SUPPORTED,
					  "Move that out of the source, or accept answers of a "
					  "bounded age with consistency => 'ttl' and a ttl.",
					  "it %s %s", what, object);
}

/* The plan of a function's body may hold such a value as a constant. */
void
walker_note_folded(Walker *walker, Folded folded)
{
	walker->result->folded_in_bodies =
		Max(walker->result->folded_in_bodies, folded);
}

/* Mix in a value whose change must invalidate all entries (invariant 13). */
void
walker_fingerprint(Walker *walker, uint64 value)
{
	walker->result->fingerprint = hash_step(walker->result->fingerprint, value);
}

/* The source's result depends on this setting. */
void
walker_add_setting(Walker *walker, const char *name)
{
	/*
	 * "$user" in search_path would mean the owner in a worker's load, so such
	 * entries cannot be shared between roles.
	 */
	walker->result->reads_role |= pg_strcasecmp(name, "search_path") == 0;
	walker->result->settings =
		list_append_unique(walker->result->settings, makeString(pstrdup(name)));
}

/*
 * A RowTypeLookup that makes the result depend on the composite type, which
 * can gain or rename a field while rows that hold it are cached.
 */
static TupleDesc
depend_on_row_type(Oid type, void *argument)
{
	Walker *walker = argument;
	Oid relid = get_typ_typrelid(type);
	TupleDesc desc;

	if (!list_member_oid(walker->result->relations, relid))
		walker->result->related =
			list_append_unique_oid(walker->result->related, relid);

	desc = lookup_rowtype_tupdesc_copy(type, -1);
	walker_fingerprint(
		walker, hash_step_bytes(0, type_row_header(desc),
								offsetof(HeapTupleHeaderData, t_infomask2)));
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(desc, i);

		walker_fingerprint(
			walker, hash_step_string(field->atttypid, NameStr(field->attname)));
		walker_fingerprint(walker,
						   hash_step(field->attcollation, field->atttypmod));
	}
	return desc;
}

/* type_parts(), and the result depends on the composite types among them. */
List *
walker_type_parts(Walker *walker, Oid type)
{
	return type_parts(type, depend_on_row_type, walker);
}

/* type_traits(), with the same dependencies. */
int
walker_type_traits(Walker *walker, Oid type)
{
	return type_traits(type, depend_on_row_type, walker);
}
