/*
 * key.c
 *		Keys: from a caller's values to a column's type, and on to bytes.
 *
 * Entries are found by the bytes of their keys, so values that are equal but
 * not identical, as 1.0 and 1.00 are, have an entry each.  They share their
 * stamp word, which goes by the type's own hash.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "parser/parse_oper.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"

#include "lookup/key.h"
#include "util/compat.h"

typedef enum Conversion
{
	CONVERT_NOTHING,
	CONVERT_INTEGER,
	CONVERT_NUMERIC_TO_INTEGER,
	CONVERT_TEXT,
	CONVERT_CSTRING,
	CONVERT_BY_CAST,
	CONVERT_NEVER /* no value of the key's type compares alike */
} Conversion;

struct KeyInput
{
	const Analysis *analysis;
	int part;
	Oid given_type;
	int16 given_length;
	int16 key_length;
	Conversion conversion;
	FmgrInfo function; /* the input function, or the cast */
	Oid io_parameter;
};

/* Follow what "column = value" does, where that is a cast to the key's type. */
static Conversion
conversion_by_operator(const KeyColumn *key, Oid type, Oid *cast)
{
	Operator found = oper(NULL, list_make1(makeString("=")), key->declared_type,
						  type, true, -1);
	Oid opno;

	if (!found)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("key column \"%s\" is of type %s, but the value is of "
						"type %s",
						key->name, format_type_be(key->declared_type),
						format_type_be(type)),
				 errhint("Pass the key in its own type, or as text.")));
	opno = oprid(found);
	ReleaseSysCache(found);

	if (opno != key->type.equality)
		return CONVERT_NEVER;
	switch (
		find_coercion_pathway(key->type.type, type, COERCION_IMPLICIT, cast))
	{
		case COERCION_PATH_RELABELTYPE:
			return CONVERT_NOTHING;
		case COERCION_PATH_FUNC:
			return get_func_nargs(*cast) == 1 ? CONVERT_BY_CAST : CONVERT_NEVER;
		default:
			return CONVERT_NEVER;
	}
}

static Conversion
choose_conversion(const KeyColumn *key, Oid type, Oid *cast)
{
	if (keytype_takes(&key->type, type))
		return is_integer_type(type) ? CONVERT_INTEGER : CONVERT_NOTHING;
	if (is_text_type(type))
		return CONVERT_TEXT;
	if (type == UNKNOWNOID)
		return CONVERT_CSTRING;
	if (is_integer_type(key->type.type) && type == NUMERICOID)
		return CONVERT_NUMERIC_TO_INTEGER;
	return conversion_by_operator(key, type, cast);
}

/* Raises an error if "=" cannot compare that type with the key column. */
pg_noinline KeyInput *
key_input(Reader *reader, int part, Oid type)
{
	const Analysis *analysis = &reader->definition->analysis;
	const KeyColumn *key = &analysis->source.keys[part];
	Oid function = InvalidOid;
	Conversion conversion;
	MemoryContext caller;
	KeyInput *input;
	ListCell *cell;

	foreach(cell, reader->key_inputs)
	{
		input = lfirst(cell);
		if (input->part == part && input->given_type == type)
			return input;
	}

	conversion = choose_conversion(key, getBaseType(type), &function);
	caller = MemoryContextSwitchTo(reader->definition->context);
	input = palloc(sizeof(KeyInput));
	*input = (KeyInput){.analysis = analysis,
						.part = part,
						.given_type = type,
						.given_length = get_typlen(type),
						.key_length = key->type.length,
						.conversion = conversion};
	if (conversion == CONVERT_TEXT || conversion == CONVERT_CSTRING)
		getTypeInputInfo(key->type.type, &function, &input->io_parameter);
	if (OidIsValid(function))
		fmgr_info(function, &input->function);
	reader->key_inputs = lappend(reader->key_inputs, input);
	MemoryContextSwitchTo(caller);
	return input;
}

/* Follow with key_set() for each key column. */
void
key_begin(Lookup *lookup, int key_count)
{
	lookup->kind = KEY_ORDINARY;
	lookup->values = &lookup->one_value;
	lookup->hashes = &lookup->one_hash;
	if (key_count > 1)
	{
		lookup->values = palloc(sizeof(Datum) * key_count);
		lookup->hashes = palloc(sizeof(uint64) * key_count);
	}
}

/* For a key that is set but not yet looked up, and may point into itself. */
void
key_move(Lookup *to, const Lookup *from)
{
	bool is_inline = from->values == &from->one_value;

	*to = *from;
	if (is_inline)
	{
		to->values = &to->one_value;
		to->hashes = &to->one_hash;
	}
}

static inline Datum
integer_datum(int64 integer, int16 length)
{
	if (length == sizeof(int64))
		return Int64GetDatum(integer);
	return length == sizeof(int32) ? Int32GetDatum((int32) integer) :
									 Int16GetDatum((int16) integer);
}

static inline Datum
fit_integer(Lookup *lookup, const KeyInput *input, int64 integer)
{
	Datum value = integer_datum(integer, input->key_length);

	if (keytype_integer(input->key_length, value) != integer)
		lookup->kind = KEY_MATCHES_NOTHING;
	return value;
}

static int
compare_numeric(Datum numeric, int64 integer)
{
	return DatumGetInt32(DirectFunctionCall2(
		numeric_cmp, numeric, NumericGetDatum(int64_to_numeric(integer))));
}

/* The cast would round 1.5 to 2. */
static Datum
fit_numeric(Lookup *lookup, const KeyInput *input, Datum numeric)
{
	if (compare_numeric(numeric, PG_INT64_MIN) >= 0 &&
		compare_numeric(numeric, PG_INT64_MAX) <= 0)
	{
		int64 integer =
			DatumGetInt64(DirectFunctionCall1(numeric_int8, numeric));

		if (compare_numeric(numeric, integer) == 0)
			return fit_integer(lookup, input, integer);
	}
	lookup->kind = KEY_MATCHES_NOTHING;
	return 0;
}

static void
keep_given_type(Lookup *lookup, const KeyInput *input)
{
	const Analysis *analysis = input->analysis;

	if (lookup->kind == KEY_ORDINARY)
	{
		lookup->kind = KEY_OF_OTHER_TYPE;
		lookup->types = palloc(sizeof(Oid) * analysis->source.key_count);
		for (int part = 0; part < analysis->source.key_count; part++)
			lookup->types[part] = analysis->source.keys[part].type.type;
	}
	if (lookup->kind == KEY_OF_OTHER_TYPE)
		lookup->types[input->part] = input->given_type;
}

static pg_noinline Datum
convert(Lookup *lookup, KeyInput *input, Datum value)
{
	switch (input->conversion)
	{
		case CONVERT_NUMERIC_TO_INTEGER:
			return fit_numeric(lookup, input, value);
		case CONVERT_TEXT:
		case CONVERT_CSTRING:
			return InputFunctionCall(&input->function,
									 input->conversion == CONVERT_TEXT ?
										 TextDatumGetCString(value) :
										 DatumGetCString(value),
									 input->io_parameter, -1);
		case CONVERT_BY_CAST:
			return FunctionCall1(&input->function, value);
		default:
			keep_given_type(lookup, input);
			return value;
	}
}

void
key_set(Lookup *lookup, KeyInput *input, Datum value, bool isnull)
{
	if (unlikely(isnull))
		lookup->kind = KEY_MATCHES_NOTHING;
	else if (input->conversion == CONVERT_INTEGER)
		value = fit_integer(lookup, input,
							keytype_integer(input->given_length, value));
	else if (input->conversion != CONVERT_NOTHING)
		value = convert(lookup, input, value);
	lookup->values[input->part] = value;
}

/* What key_word() needs, for an ordinary key. */
void
key_hash(const Definition *definition, Lookup *lookup)
{
	const Analysis *analysis = &definition->analysis;

	for (int part = 0; part < analysis->source.key_count; part++)
		lookup->hashes[part] = keytype_hash(&analysis->source.keys[part].type,
											lookup->values[part]);
}

/* A key being encoded.  Only the caller's own bytes count towards the limit. */
typedef struct Encoding
{
	Size size;
	Size counted;
	char bytes[MAX_KEY_SIZE];
} Encoding;

StaticAssertDecl(MAX_KEY_BYTES + MAX_KEY_COLUMNS * sizeof(uint16) +
						 sizeof(uint64) <=
					 MAX_KEY_SIZE,
				 "the store must take the longest key");

static inline void
append(Encoding *key, const void *bytes, Size count)
{
	memcpy(key->bytes + key->size, bytes, count);
	key->size += count;
}

static bool
append_value(Encoding *key, const KeyType *type, Datum value)
{
	const void *bytes = DatumGetPointer(value);
	Size count = type->length;
	Datum narrow = 0;

	/* A narrow value's Datum is not always extended the same way. */
	if (type->by_value)
	{
		store_att_byval(&narrow, value, type->length);
		bytes = &narrow;
	}
	else if (type->length < 0)
	{
		struct varlena *flat = PG_DETOAST_DATUM_PACKED(value);

		bytes = VARDATA_ANY(flat);
		count = VARSIZE_ANY_EXHDR(flat);
	}

	if ((key->counted += count) > MAX_KEY_BYTES)
		return false;
	if (type->length < 0)
		append(key, &(uint16){(uint16) count}, sizeof(uint16));
	append(key, bytes, count);
	return true;
}

static pg_noinline bool
encode_any(const Request *request, Lookup *lookup)
{
	const Analysis *analysis = &request->definition->analysis;
	Encoding key;
	Size size;
	char *bytes;

	key.size = key.counted = 0;
	for (int part = 0; part < analysis->source.key_count; part++)
	{
		if (!append_value(&key, &analysis->source.keys[part].type,
						  lookup->values[part]))
			return false;
	}
	if (request->reader->variants.are_many)
		append(&key, &request->variant, sizeof(request->variant));

	size = key.size;
	bytes = size <= sizeof(lookup->short_key) ? (char *) lookup->short_key :
												palloc(size);
	memcpy(bytes, key.bytes, size);
	lookup->key =
		(StoreKey){hash_step_bytes(request->reader->key_seed, bytes, size),
				   bytes, (uint16) size, request->reader->cache};
	key_hash(request->definition, lookup);
	return true;
}

static inline bool
is_one_integer(const Analysis *analysis)
{
	return analysis->source.key_count == 1 &&
		   analysis->source.keys[0].type.is_integer;
}

static inline bool
encode(const Request *request, Lookup *lookup)
{
	const Analysis *analysis = &request->definition->analysis;
	const Reader *reader = request->reader;
	uint64 integer;

	if (!is_one_integer(analysis))
		return encode_any(request, lookup);

	integer = keytype_integer(analysis->source.keys[0].type.length,
							  lookup->one_value);
	lookup->one_hash = integer;
	lookup->short_key[0] = integer;
	lookup->short_key[1] = request->variant;
	lookup->key = (StoreKey){
		hash_step(reader->key_seed ^ request->variant, integer),
		(const char *) lookup->short_key,
		reader->variants.are_many ? 2 * sizeof(uint64) : sizeof(uint64),
		reader->cache};
	return true;
}

/* Set an ordinary key's StoreKey, hashes and word.  False if it is too long. */
bool
key_encode(const Request *request, Lookup *lookup)
{
	const Definition *definition = request->definition;

	if (!encode(request, lookup))
		return false;
	lookup->word = definition->key_words_count > 0 ?
					   key_word(&definition->key_words[0], lookup->hashes) :
					   NULL;

	/* Prefetch the word, or reading it after the entry would stall again. */
	__builtin_prefetch(lookup->word);
	return true;
}

/* Returns NULL if the bytes run out, as under another definition they can. */
static void *
take(StringInfo bytes, Size count, Size header)
{
	char *copy;

	if (count > (Size) (bytes->len - bytes->cursor))
		return NULL;
	copy = palloc(header + count);
	memcpy(copy + header, bytes->data + bytes->cursor, count);
	bytes->cursor += (int) count;
	return copy;
}

static bool
take_value(StringInfo bytes, const KeyType *type, Datum *value)
{
	void *taken =
		take(bytes, type->length > 0 ? (Size) type->length : sizeof(uint16), 0);

	if (taken && type->length < 0)
	{
		uint16 length = *(uint16 *) taken;

		taken = take(bytes, length, VARHDRSZ);
		if (taken)
			SET_VARSIZE(taken, VARHDRSZ + length);
	}
	if (taken)
		*value = fetch_att(taken, type->by_value, type->length);
	return taken != NULL;
}

/* The reverse of key_encode().  False if the key is of another variant. */
bool
key_decode(const Request *request, const StoreKey *key, Lookup *lookup)
{
	const Analysis *analysis = &request->definition->analysis;
	StringInfoData bytes = {.data = (char *) key->bytes, .len = key->size};
	uint64 *integer;

	key_begin(lookup, analysis->source.key_count);
	if (is_one_integer(analysis))
	{
		if (!(integer = take(&bytes, sizeof(uint64), 0)))
			return false;
		lookup->one_value = integer_datum((int64) *integer,
										  analysis->source.keys[0].type.length);
	}
	else
	{
		for (int part = 0; part < analysis->source.key_count; part++)
		{
			if (!take_value(&bytes, &analysis->source.keys[part].type,
							&lookup->values[part]))
				return false;
		}
	}
	return key_encode(request, lookup) && lookup->key.size == key->size &&
		   memcmp(lookup->key.bytes, key->bytes, key->size) == 0;
}
