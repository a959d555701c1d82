/*
 * builtins.c
 *		What the results of PostgreSQL's own functions depend on.
 *
 * STABLE covers now() and current_user as well as concat() and to_char(), so
 * the label decides nothing.  One that is not listed here, such as one that a
 * later PostgreSQL adds, is not cached exactly, and if it is VOLATILE it is
 * taken to have a side effect.  test/t/106_builtins.pl fails until someone has
 * reviewed it, also if its name happens to match a pattern.
 */
#include "postgres.h"

#include <fnmatch.h>

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_type.h"
#include "nodes/primnodes.h"
#include "utils/fmgrprotos.h"
#include "utils/syscache.h"

#include "analyze/builtins.h"

typedef struct Rule
{
	Builtin kind;
	const char *patterns; /* of names, as the shell has them */
} Rule;

#define PRINTING_FUNCTIONS \
	"concat concat_ws format array_to_string array_to_json row_to_json to_json " \
	"to_jsonb json*_build_* json*_agg*"

/* These are labelled IMMUTABLE, in some version. */
static const Rule immutable_rules[] = {
	{BUILTIN_ZONED,
	 "age timezone date_trunc date_add date_subtract generate_series"},
	{BUILTIN_PRINTS, PRINTING_FUNCTIONS},
	{BUILTIN_OTHER, "pg_partition_root satisfies_hash_partition"},
};

static const Rule mutable_rules[] = {
	{BUILTIN_ZONED,
	 "date date_part extract time timestamp timestamptz make_timestamptz "
	 "timezone date_trunc date_add date_subtract generate_series in_range overlaps "
	 "date_*_timestamptz timestamp_*_timestamptz timestamptz_*_date "
	 "timestamptz_*_timestamp timestamptz_*_interval to_char to_date "
	 "to_timestamp"},
	{BUILTIN_PURE,
	 "to_number money numeric enum_first enum_last enum_range "
	 "*to_tsquery *to_tsvector ts_headline ts_match_t? xml xml_is_well_formed "
	 "length convert convert_from convert_to version"},
	{BUILTIN_PRINTS, PRINTING_FUNCTIONS},
	{BUILTIN_PARSES, "json*_populate_record* json*_to_record*"},
	{BUILTIN_ROLE, "current_user getpgusername"},
	{BUILTIN_SESSION_ROLE, "session_user"},
	{BUILTIN_DATABASE_NAME, "current_database"},
	{BUILTIN_SETTING, "current_setting"},
	{BUILTIN_ENCODING, "pg_client_encoding *send"},
	{BUILTIN_TEMP_SCHEMA, "pg_my_temp_schema pg_is_other_temp_schema"},
	{BUILTIN_CLOCK, "now transaction_timestamp statement_timestamp "
					"clock_timestamp timeofday timetz jsonb_path_*_tz"},
	{BUILTIN_VOLATILE, "random random_normal gen_random_uuid uuidv? pg_sleep* "
					   "array_shuffle array_sample"},
	{BUILTIN_SIDE_EFFECT, "txid_current pg_current_xact_id cursor_to_xml"},
	{BUILTIN_SESSION,
	 "currval lastval pg_backend_pid inet_client_* inet_server_* system_user "
	 "pg_listening_channels pg_cursor cursor_to_xmlschema "
	 "pg_prepared_statement current_query pg_trigger_depth "
	 "*_if_assigned pg_stat_get_xact_* pg_stat_get_snapshot_timestamp "
	 "pg_event_trigger_* pg_get_backend_memory_contexts pg_get_loaded_modules "
	 "pg_replication_origin_session_is_setup "
	 "pg_replication_origin_session_progress lo_tell*"},
	{BUILTIN_RUNS_SQL, "*_to_xml* ts_stat ts_rewrite pg_show_all_settings"},

	/* These are VOLATILE, but only read. */
	{BUILTIN_OTHER,
	 "pg_*_size pg_stat_get_* pg_stat_have_stats pg_stat_file pg_ls_* "
	 "pg_read_* pg_control_* pg_current_wal_* pg_current_logfile pg_last_* "
	 "pg_is_in_recovery pg_is_wal_replay_paused pg_get_wal_* pg_get_aios "
	 "pg_get_multixact_members pg_get_sequence_data pg_get_shmem_* "
	 "pg_get_wait_events pg_available_wal_summaries pg_wal_summary_contents "
	 "pg_*blocking_pids pg_isolation_test_session_is_blocked pg_lock_status "
	 "pg_*collation_actual_version pg_hba_file_rules pg_ident_file_mappings "
	 "pg_show_* pg_jit_available pg_notification_queue_usage pg_prepared_xact "
	 "pg_partition_ancestors pg_partition_tree pg_sequence_last_value "
	 "pg_replication_origin_progress pg_xact_* txid_status lo_get amvalidate "
	 "currtid2"},
};

static bool
matches(const char *patterns, const char *name)
{
	char *state;

	for (char *pattern = strtok_r(pstrdup(patterns), " ", &state); pattern;
		 pattern = strtok_r(NULL, " ", &state))
	{
		if (fnmatch(pattern, name, 0) == 0)
			return true;
	}
	return false;
}

static Builtin
apply_rules(const Rule *rules, Size count, const char *name, Builtin otherwise)
{
	for (Size i = 0; i < count; i++)
	{
		if (matches(rules[i].patterns, name))
			return rules[i].kind;
	}
	return otherwise;
}

/* A jsonpath's date and time methods follow the time zone. */
bool
builtin_path_has_datetimes(Node *path)
{
	char *text;

	if (!IsA(path, Const))
		return true;
	if (((Const *) path)->constisnull)
		return false;

	/* Keys are printed in quotes, so only methods match. */
	text = DatumGetCString(
		DirectFunctionCall1(jsonpath_out, ((Const *) path)->constvalue));
	return strstr(text, ".date") || strstr(text, ".time");
}

static bool
has_type(const FormData_pg_proc *function, Oid type)
{
	for (int i = 0; i < function->pronargs; i++)
	{
		if (function->proargtypes.values[i] == type)
			return true;
	}
	return function->prorettype == type;
}

static List *
arguments_of(Node *call)
{
	if (call && IsA(call, FuncExpr))
		return ((FuncExpr *) call)->args;
	return call && IsA(call, OpExpr) ? ((OpExpr *) call)->args : NIL;
}

static Builtin
classify_immutable(const FormData_pg_proc *function, Node *call)
{
	Builtin kind = apply_rules(immutable_rules, lengthof(immutable_rules),
							   NameStr(function->proname), BUILTIN_PURE);

	/* Those names also have variants for types that know no zone. */
	if (kind == BUILTIN_ZONED && !has_type(function, TIMESTAMPTZOID) &&
		!has_type(function, TIMETZOID))
		return BUILTIN_PURE;
	if (function->pronargs >= 2 &&
		function->proargtypes.values[1] == JSONPATHOID &&
		(list_length(arguments_of(call)) < 2 ||
		 builtin_path_has_datetimes(lsecond(arguments_of(call)))))
		return BUILTIN_ZONED;
	return kind;
}

/* For a function in C, or an aggregate.  "call" is NULL if it is not known. */
Builtin
builtin_classify(const FormData_pg_proc *function, Node *call)
{
	const char *name = NameStr(function->proname);

	if (function->provolatile == PROVOLATILE_IMMUTABLE)
		return classify_immutable(function, call);

	/* A time of day finds its zone's offset by today's date. */
	if (function->prorettype == TIMETZOID)
		return BUILTIN_CLOCK;
	return apply_rules(mutable_rules, lengthof(mutable_rules), name,
					   function->provolatile == PROVOLATILE_VOLATILE ?
						   BUILTIN_SIDE_EFFECT :
						   BUILTIN_OTHER);
}

/* Is its language C or internal?  It need not be built in. */
bool
function_is_in_c(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid language;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	ReleaseSysCache(tuple);
	return language == ClanguageId || language == INTERNALlanguageId;
}
