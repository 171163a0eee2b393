/* What goes into a statement and what comes out. Values travel apart from the SQL, in Postgres's
 * binary form, so text from users never needs escaping. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/base/memory.h"

typedef struct pd_db_value {
    unsigned type; /* its OID */
    bool null;
    const void *data; /* borrowed; NULL if the value is in `fixed` */
    size_t length;
    uint8_t fixed[8];
} pd_db_value;

/* NULL is SQL's null. */
pd_db_value pd_db_text(const char *text);
pd_db_value pd_db_bytes(const void *data, size_t length);
pd_db_value pd_db_int(int64_t number);
pd_db_value pd_db_bool(bool truth);
/* A timestamptz, from microseconds since the Unix epoch. 0 is SQL's null. */
pd_db_value pd_db_time(int64_t unix_us);

#define PD_DB_MAX_VALUES 64

typedef struct pd_db_statement {
    /* One statement, with $1, $2, ... for the values. A connection prepares each distinct text once
     * and keeps it, so there must be few, and each must always get values of the same types. */
    const char *sql;
    const pd_db_value *values;
    size_t count;
} pd_db_statement;

/* PD_SQL("SELECT $1", pd_db_int(1)). It lasts until the enclosing block ends. */
#define PD_SQL(sql, ...)                                                                           \
    ((pd_db_statement){sql, (const pd_db_value[]){__VA_ARGS__},                                    \
                       PD_COUNT(((const pd_db_value[]){__VA_ARGS__}))})
#define PD_SQL_PLAIN(sql) ((pd_db_statement){sql, NULL, 0})

/* A statement's result, which is read cell by cell, and row after row. */
typedef struct pd_db_rows {
    size_t count;
    const pd_db_value *next;
    const pd_db_value *end;
} pd_db_rows;

/* Each takes the next cell, which must exist and have that type. A null gives NULL, 0 or false.
 * Memory belongs to the arena that the query was given. */
char *pd_db_next_text(pd_db_rows *rows);
void *pd_db_next_bytes(pd_db_rows *rows, size_t *length);
int64_t pd_db_next_int(pd_db_rows *rows);
bool pd_db_next_bool(pd_db_rows *rows);
int64_t pd_db_next_time(pd_db_rows *rows);
