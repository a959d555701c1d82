/*
 * keyexpr.h
 *		Keys that are an expression of a table's columns, such as lower(email).
 */
#ifndef CACHETHRU_KEYEXPR_H
#define CACHETHRU_KEYEXPR_H

#include "utils/relcache.h"

/* In all three, the table is range table entry 1. */
extern bool keyexpr_is_safe(Node *expression, TupleDesc desc);
extern char *keyexpr_to_text(Node *expression, Oid relid);
extern Node *keyexpr_from_text(const char *sql, Relation table);

#endif
