/*
 * relations.h
 *		Analysis of one occurrence of a relation beneath a source.
 */
#ifndef CACHETHRU_RELATIONS_H
#define CACHETHRU_RELATIONS_H

#include "analyze/keymap.h"

extern void relations_visit(Analysis *analysis, FromItem *item, Oid relid,
							bool with_children, Bitmapset *columns,
							Actor actor);

#endif
