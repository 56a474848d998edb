"""Load a set's hierarchy and label names, and give the query that passes them to training."""

from pathlib import Path

from psycopg import sql

from mlcbench.datasets import read_lines
from mlcbench.server import Connection
from mlcbench.workload import Workload

_QUERY = "SELECT label, parent, name FROM hierarchy FULL JOIN label_names USING (label)"

_TRIM = """
    CREATE TEMPORARY TABLE kept AS
        WITH RECURSIVE kept AS (
            SELECT unnest(labels) AS label FROM train
            UNION SELECT parent FROM hierarchy JOIN kept USING (label))
        SELECT label FROM kept;
    DELETE FROM hierarchy h WHERE NOT EXISTS (SELECT FROM kept WHERE label = h.label);
    DELETE FROM label_names n WHERE NOT EXISTS (SELECT FROM kept WHERE label = n.label);
"""


def _load_pairs(connection: Connection, name: str, column: str, path: Path | None) -> None:
    table = sql.Identifier(name)
    create = sql.SQL("CREATE TABLE {} (label text, {} text)").format(table, sql.Identifier(column))
    connection.execute(create)
    if path:
        with connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(table)) as copy:
            for line in read_lines(path):
                copy.write(line)
    connection.execute(sql.SQL("ANALYZE {}").format(table))


def load_taxonomy(connection: Connection, workload: Workload) -> str | None:
    """Make the tables hierarchy and label_names. Return None where the set has neither file."""
    files = workload.files
    _load_pairs(connection, "hierarchy", "parent", files.hierarchy)
    _load_pairs(connection, "label_names", "name", files.label_names)
    if workload.trim_taxonomy:
        connection.execute(_TRIM)
    return _QUERY if files.hierarchy or files.label_names else None
