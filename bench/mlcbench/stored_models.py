"""Move models and checkpoints between files and a throwaway server."""

import shutil
import tempfile
from pathlib import Path

from psycopg import sql

from mlcbench.server import Connection


def import_checkpoint(connection: Connection, name: str, folder: Path) -> None:
    """Import a Hugging Face folder, by way of a copy that the server's own user can read."""
    with tempfile.TemporaryDirectory(prefix="mlcseq-checkpoint-") as copy:
        Path(copy).chmod(0o755)
        for file in folder.rglob("*"):
            if file.suffix in (".json", ".txt", ".safetensors"):
                target = Path(copy) / file.relative_to(folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.parent.chmod(0o755)
                shutil.copyfile(file, target).chmod(0o644)
        connection.execute("SELECT mlc_import_pretrained(%s, %s)", (name, copy))


def export_model(connection: Connection, name: str, path: Path) -> None:
    """Write the model's active version in COPY's binary format."""
    statement = sql.SQL("COPY (SELECT * FROM mlc_export({})) TO STDOUT (FORMAT binary)")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, connection.cursor().copy(statement.format(name)) as copy:
        for block in copy:
            file.write(block)


def import_model(connection: Connection, name: str, path: Path) -> None:
    """Read back what export_model wrote."""
    connection.execute("CREATE TEMPORARY TABLE saved (n int, chunk bytea)")
    statement = "COPY saved FROM STDIN (FORMAT binary)"
    with path.open("rb") as file, connection.cursor().copy(statement) as copy:
        shutil.copyfileobj(file, copy)
    connection.execute("SELECT mlc_import(%s, 'TABLE saved')", (name,))
    connection.execute("DROP TABLE saved")
