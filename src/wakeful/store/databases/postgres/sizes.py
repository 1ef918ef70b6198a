"""Measures a store on PostgreSQL, whose files keep their size when rows are deleted."""

from wakeful.store.databases.postgres.driver import Driver
from wakeful.store.schema import metadata

# A row's header and its pointer, and a usual entry in an index whose pages are partly full.
_ROW_BYTES, _ENTRY_BYTES = 36, 40
# Generated columns count too, and the schema does not list those.
_LAYOUT = """
SELECT
    (SELECT count(*) FROM pg_index WHERE indrelid = $1::regclass),
    string_agg(format('coalesce(pg_column_size(%I), 0)::bigint', attname), ' + ')
FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
"""


def of_files(driver: Driver) -> int:
    sizes = "SELECT sum(pg_total_relation_size(name)) FROM unnest($1::text[]) AS name"
    [(total,)] = driver.execute(sizes, [list(metadata.tables)]).fetchall()
    return int(total)


def of_rows(driver: Driver) -> int:
    """Adds up the rows as they are stored. It reads each table, but none of its long values."""
    total = 0
    for name in metadata.tables:
        [(indexes, values)] = driver.execute(_LAYOUT, [name]).fetchall()
        overhead = _ROW_BYTES + indexes * _ENTRY_BYTES
        total += driver.run_script(f'SELECT sum({values} + {overhead}) FROM "{name}"') or 0
    return min(total, of_files(driver))
