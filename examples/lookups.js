// Lookups with node-postgres.  PGHOST, PGUSER and so on name the server.
'use strict';

const { Pool } = require('pg');

const pool = new Pool({ allowExitOnIdle: true });

async function value(text, ...values) {
  const { rows } = await pool.query({ text, values, rowMode: 'array' });
  return rows[0][0];
}

async function main() {
  // JSON arrives as an object, and an absent key as null.
  const user = await value("SELECT cache_get('users', $1)", 42);
  console.log(user.name);

  const item = await value("SELECT cache_get('stock', $1, $2)", 1, 'tea');
  console.log(item.quantity);

  // An array is one parameter.
  const users = await value("SELECT cache_get_many('users', $1)", [43, 7, 42]);
  console.log(...users.map((each) => each?.name ?? '-'));
}

main();
