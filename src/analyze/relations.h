/*
 * relations.h
 *		Analysis of one reference to a relation beneath a source.
 */
#ifndef CACHETHRU_RELATIONS_H
#define CACHETHRU_RELATIONS_H

#include "analyze/walker.h"

#include "analyze/keymap.h"

extern void relations_visit(Walker *walker, FromItem *item, Oid relid,
							bool with_children, Bitmapset *columns,
							EffectiveRoles roles);

#endif
