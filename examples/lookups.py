"""Lookups with psycopg 3.  PGHOST, PGUSER and so on name the server."""

import psycopg

with psycopg.connect(autocommit=True) as connection:
    def value(query, *parameters):
        return connection.execute(query, parameters).fetchone()[0]

    # JSON arrives as a dict, and an absent key as None.
    user = value("SELECT cache_get('users', %s)", 42)
    print(user["name"])

    # psycopg types an int but not a str, so a mixed key needs a cast.
    item = value("SELECT cache_get('stock', %s, %s::text)", 1, "tea")
    print(item["quantity"])

    # A list is one array parameter.
    users = value("SELECT cache_get_many('users', %s)", [43, 7, 42])
    print(*(user["name"] if user else "-" for user in users))
