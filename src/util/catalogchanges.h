/*
 * catalogchanges.h
 *		Listening for PostgreSQL's invalidation messages.
 */
#ifndef CACHETHRU_CATALOGCHANGES_H
#define CACHETHRU_CATALOGCHANGES_H

/* How many messages this backend has received. */
typedef struct CatalogChanges
{
	uint64 all;
	uint64 of_types;
	uint64 of_roles; /* privileges decide which schemas of search_path count */
} CatalogChanges;

extern const CatalogChanges *const catalog_changes;

/* Listeners run as invalidation callbacks do, so must not read the catalogs. */
typedef enum ChangeKind
{
	CHANGE_OF_RELATION, /* of all relations, if the OID is invalid */
	CHANGE_OF_OBJECT,	/* a function, operator, enum, schema or the like */
	CHANGE_OF_ROLE
} ChangeKind;

typedef void (*ChangeListener)(Oid relid);

extern void catalogchanges_init(void);
extern void catalogchanges_listen(ChangeKind kind, ChangeListener listener);
extern bool catalogchanges_is_object_cache(int cache);
extern bool catalogchanges_is_role_cache(int cache);

#endif
