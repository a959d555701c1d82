/*
 * source.c
 *		What a cache is in front of.
 *
 * What a source's query returns is served to other roles.  So every name in it
 * is qualified, and search_path decides nothing.
 */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "analyze/source.h"
#include "shmem/hash.h"
#include "shmem/segment.h"

bool
source_is_cacheable_kind(char relkind)
{
	return relkind == RELKIND_RELATION || relkind == RELKIND_VIEW ||
		   relkind == RELKIND_PARTITIONED_TABLE || relkind == RELKIND_MATVIEW ||
		   relkind == RELKIND_FOREIGN_TABLE;
}

static KeyColumn
describe_key_column(TupleDesc row_desc, AttrNumber attno)
{
	KeyColumn key = {.attno = attno};
	Form_pg_attribute column;

	if (attno == InvalidAttrNumber)
		return key;
	column = TupleDescAttr(row_desc, attno - 1);
	key.name = NameStr(column->attname);
	key.declared_type = column->atttypid;
	key.is_hashable =
		keytype_init(&key.type, column->atttypid, column->attcollation);
	return key;
}

/* Locks the relation.  "definition" is the text that the options came from. */
Source
source_of_relation(Oid relid, const AttrNumber *key_attnos,
				   const CacheOptions *options, const char *definition)
{
	Relation relation = relation_open(relid, AccessShareLock);
	Source source = {
		.id = source_id_of_relation(relid),
		.name = pstrdup(RelationGetRelationName(relation)),
		.owner = relation->rd_rel->relowner,
		.key_count = options->key_count,
		.keys = palloc(sizeof(KeyColumn) * options->key_count),
		.row_desc = CreateTupleDescCopyConstr(RelationGetDescr(relation)),
		.options = options,
		.definition_hash = hash_step_string(segment_seed, definition),
		.relid = relid,
		.schema = RelationGetNamespace(relation),
		.relkind = relation->rd_rel->relkind};

	Assert(source.key_count <= MAX_KEY_COLUMNS);
	relation_close(relation, NoLock);
	source.from = quote_qualified_identifier(get_namespace_name(source.schema),
											 source.name);
	for (int part = 0; part < source.key_count; part++)
		source.keys[part] =
			describe_key_column(source.row_desc, key_attnos[part]);
	return source;
}

bool
source_has_dropped_key(const Source *source)
{
	for (int part = 0; part < source->key_count; part++)
	{
		if (source->keys[part].attno == InvalidAttrNumber)
			return true;
	}
	return false;
}

/*
 * Append "key column = value".  For a value of the key's type the operator is
 * qualified.  For another, "=" means what it would in the caller's query.
 */
static void
append_comparison(StringInfo sql, const KeyColumn *key, const char *value,
				  Oid value_type)
{
	char *column = psprintf("s.%s", quote_identifier(key->name));

	if (value_type == key->type.type && OidIsValid(key->type.equality))
		generate_operator_clause(sql, column, key->declared_type,
								 key->type.equality, value, value_type);
	else
		appendStringInfo(sql, "%s = %s", column, value);
}

/*
 * Selects these columns of "s", with a parameter for each part of the key.
 * Fills in the parameters' types: the key's own, unless others are given.
 */
char *
source_sql_one_key(const Source *source, const char *columns,
				   const Oid *given_types, Oid *types)
{
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "SELECT %s FROM %s s", columns, source->from);
	for (int part = 0; part < source->key_count; part++)
	{
		const KeyColumn *key = &source->keys[part];

		types[part] = given_types ? given_types[part] : key->type.type;
		appendStringInfoString(sql, part == 0 ? " WHERE " : " AND ");
		append_comparison(sql, key, psprintf("$%d", part + 1), types[part]);
	}
	return sql->data;
}

/*
 * The query for an array of one-column keys.  Each row ends with the position
 * of its key in the array.  With key_by_key, the planner may not turn it into a
 * join.
 */
char *
source_sql_many_keys(const Source *source, bool key_by_key)
{
	StringInfo sql = makeStringInfo();

	Assert(source->key_count == 1);
	appendStringInfo(sql,
					 "SELECT r.*, k.place FROM pg_catalog.unnest($1) "
					 "WITH ORDINALITY k(value, place), LATERAL ("
					 "SELECT s.* FROM %s s WHERE ",
					 source->from);
	append_comparison(sql, &source->keys[0], "k.value",
					  source->keys[0].type.type);
	appendStringInfoString(sql, key_by_key ? " OFFSET 0) r" : ") r");
	return sql->data;
}

/* The reverse of SplitIdentifierString(). */
char *
join_names(List *names)
{
	StringInfo joined = makeStringInfo();
	ListCell *cell;

	foreach(cell, names)
		appendStringInfo(joined, "%s%s", joined->len > 0 ? ", " : "",
						 quote_identifier(lfirst(cell)));
	return joined->data;
}

/* Selects each key once.  With no key, it has one row of no columns. */
char *
source_sql_all_keys(const Source *source)
{
	List *names = NIL;

	for (int part = 0; part < source->key_count; part++)
		names = lappend(names, source->keys[part].name);
	return names == NIL ? "SELECT" :
						  psprintf("SELECT DISTINCT %s FROM %s",
								   join_names(names), source->from);
}
