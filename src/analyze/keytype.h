/*
 * keytype.h
 *		How the values of a key column are compared and hashed.
 */
#ifndef CACHETHRU_KEYTYPE_H
#define CACHETHRU_KEYTYPE_H

#include "catalog/pg_type.h"
#include "fmgr.h"

typedef struct KeyType
{
	Oid type; /* beneath any domains */
	Oid collation;
	int16 length;
	bool by_value;
	bool is_integer;	 /* equal exactly when equal as integers */
	bool has_unfit_hash; /* unreliable, so all values hash to zero */
	Oid equality;
	Oid hash_family;
	FmgrInfo hash;
} KeyType;

extern bool keytype_init(KeyType *key, Oid type, Oid collation);
extern bool keytype_agrees(const KeyType *key, Oid type, Oid collation);
extern bool keytype_takes(const KeyType *key, Oid type);
extern bool keytype_is_equality(const KeyType *key, Oid opno, Oid collation);
extern bool keytype_equality_is_identity(Oid opno, Oid collation);
extern uint64 keytype_hash_general(KeyType *key, Datum value);

static inline bool
is_integer_type(Oid type)
{
	return type == INT8OID || type == INT4OID || type == INT2OID;
}

static inline bool
is_text_type(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

static inline int64
keytype_integer(int16 length, Datum value)
{
	if (length == sizeof(int64))
		return DatumGetInt64(value);
	return length == sizeof(int32) ? DatumGetInt32(value) :
									 DatumGetInt16(value);
}

/*
 * Values that are equal hash alike, also across types that agree.  An integer
 * stands for itself, so the result must be mixed before use.
 */
static inline uint64
keytype_hash(KeyType *key, Datum value)
{
	if (key->is_integer)
		return keytype_integer(key->length, value);
	return keytype_hash_general(key, value);
}

#endif
