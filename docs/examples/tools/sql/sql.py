import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated

from crystalcode.api import Argument, Classification, Context, ToolError, tool


def judge(arguments: dict, context: Context) -> Classification:
    return Classification("privileged" if arguments["write"] else "read")


@tool(classify=judge)
def sql(
    context: Context,
    database: Path,
    statement: str,
    write: Annotated[bool, "Allow changes"] = False,
    limit: Annotated[int, Argument("Rows to return", minimum=1, maximum=500)] = 50,
) -> list:
    """Run one statement on a SQLite file."""
    try:
        with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True)) as connection, connection:
            connection.set_progress_handler(context.stop.is_set, 10_000)
            connection.execute(f"pragma query_only = {not write}")
            return connection.execute(statement).fetchmany(limit)
    except sqlite3.Error as error:
        raise ToolError(f"SQLite refused it: {error}.") from None
