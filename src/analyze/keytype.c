/*
 * keytype.c
 *		How the values of a key column are compared and hashed.
 *
 * A writer and a reader must reach the same stamp word for any two values that
 * the type calls equal: 1.0 and 1.00, or 'a' and 'A' in citext.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "analyze/keytype.h"
#include "shmem/segment.h"

static TypeCacheEntry *
lookup_hashing(Oid type)
{
	return lookup_type_cache(getBaseType(type),
							 TYPECACHE_EQ_OPR | TYPECACHE_HASH_PROC |
								 TYPECACHE_HASH_EXTENDED_PROC);
}

static bool
compares_as_integer(const TypeCacheEntry *entry)
{
	switch (entry->type_id)
	{
		case INT2OID:
		case INT4OID:
		case INT8OID:
		case OIDOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return true;
		default:
			return false;
	}
}

/* All deterministic collations have one equality: that of the bytes. */
static Oid
equality_collation(Oid collation)
{
	return OidIsValid(collation) && !get_collation_isdeterministic(collation) ?
			   collation :
			   InvalidOid;
}

/*
 * Can the type's hash function not be relied on?  ALTER TYPE changes the hash
 * of a composite value without waiting for the writers of the tables that hold
 * it.  In a nondeterministic collation, only text's hash is known to follow its
 * equality: those of name and char do not.
 */
static bool
has_unfit_hash(Oid type, Oid collation)
{
	type = getBaseType(type);
	if (type_is_array(type))
		return has_unfit_hash(get_element_type(type), collation);
	if (type_is_multirange(type))
		return has_unfit_hash(get_multirange_range(type), collation);
	if (type_is_range(type))
		return has_unfit_hash(get_range_subtype(type),
							  get_range_collation(type));
	return type_is_rowtype(type) ||
		   (!is_text_type(type) && OidIsValid(equality_collation(collation)));
}

/* Returns false, with all but the hashing filled in, if it cannot be hashed. */
bool
keytype_init(KeyType *key, Oid type, Oid collation)
{
	TypeCacheEntry *entry = lookup_hashing(type);

	*key = (KeyType){.type = entry->type_id,
					 .collation = collation,
					 .length = entry->typlen,
					 .by_value = entry->typbyval,
					 .is_integer = compares_as_integer(entry),
					 .has_unfit_hash = has_unfit_hash(type, collation),
					 .equality = entry->eq_opr};
	if (!OidIsValid(entry->eq_opr) || !OidIsValid(entry->hash_proc) ||
		(type_is_collatable(type) && !OidIsValid(collation)))
		return false;

	key->hash_family = entry->hash_opf;
	fmgr_info(OidIsValid(entry->hash_extended_proc) ?
				  entry->hash_extended_proc :
				  entry->hash_proc,
			  &key->hash);
	return true;
}

static inline bool
is_seeded(const KeyType *key)
{
	return key->hash.fn_nargs == 2;
}

uint64
keytype_hash_general(KeyType *key, Datum value)
{
	if (key->has_unfit_hash)
		return 0;
	if (is_seeded(key))
		return DatumGetUInt64(FunctionCall2Coll(
			&key->hash, key->collation, value, UInt64GetDatum(segment_seed)));
	return DatumGetUInt32(FunctionCall1Coll(&key->hash, key->collation, value));
}

/* Does another type compare and hash as the key does, as int4 does for int8? */
bool
keytype_agrees(const KeyType *key, Oid type, Oid collation)
{
	TypeCacheEntry *entry = lookup_hashing(type);

	return OidIsValid(entry->hash_proc) &&
		   entry->hash_opf == key->hash_family &&
		   compares_as_integer(entry) == key->is_integer &&
		   has_unfit_hash(type, collation) == key->has_unfit_hash &&
		   OidIsValid(entry->hash_extended_proc) == is_seeded(key) &&
		   equality_collation(collation) == equality_collation(key->collation);
}

/*
 * Can a value of this base type be used as a key with no conversion, other than
 * of an integer's width?
 */
bool
keytype_takes(const KeyType *key, Oid type)
{
	return type == key->type ||
		   (is_text_type(type) && is_text_type(key->type)) ||
		   (is_integer_type(type) && is_integer_type(key->type));
}

bool
keytype_is_equality(const KeyType *key, Oid opno, Oid collation)
{
	/* A hash operator family holds nothing but equalities. */
	return op_in_opfamily(opno, key->hash_family) &&
		   equality_collation(collation) == equality_collation(key->collation);
}

/* Are values that this operator calls equal the same in every way? */
bool
keytype_equality_is_identity(Oid opno, Oid collation)
{
	switch (get_opcode(opno))
	{
		case F_BOOLEQ:
		case F_INT2EQ:
		case F_INT4EQ:
		case F_INT8EQ:
		case F_DATE_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIMESTAMPTZ_EQ:
		case F_UUID_EQ:
		case F_ENUM_EQ:
		case F_TEXTEQ:
			return !OidIsValid(equality_collation(collation));
		default:
			return false;
	}
}
