/*
 * label.h
 *		Cache definitions as security labels.
 */
#ifndef CACHETHRU_LABEL_H
#define CACHETHRU_LABEL_H

#include "access/attnum.h"
#include "catalog/objectaddress.h"

#include "define/options.h"
#include "util/runas.h"

#define LABEL_PROVIDER "cachethru"

typedef struct Label
{
	Oid relid;
	char *json;
	CacheOptions options;
	AttrNumber key_attnos[MAX_KEY_COLUMNS]; /* invalid if since dropped */
} Label;

extern char *label_check(const ObjectAddress *object, const char *text);
extern Label *label_make(Oid relid, char *json);
extern Label *label_read(Oid relid);
extern void label_report_missing(Oid relid);
extern Label *label_require(Oid relid);
extern List *label_read_all(void);
extern Label *label_read_unparsed(Oid relid);
extern List *label_list_sources(void);
extern bool label_any_exists(void);
extern void label_write(const Label *label);
extern void label_remove(Oid relid);
extern SavedRole label_run_as_owner(const Label *label);
extern Source label_source(const Label *label);

#endif
