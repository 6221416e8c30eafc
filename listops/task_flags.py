"""The flags that make a task of a name, for the commands that train nothing."""

import argparse

from listops.digits import LEAST, MODULUS, MOST
from listops.errors import BadInput
from listops.operations import Task, completed
from listops.readers.tables import read_table

UNUSED_TABLE = "--table defines the operation table, which is not in the task"


def add(parser: argparse.ArgumentParser) -> None:
    about = f"{LEAST} to {MOST} (default {MODULUS}, or the size of --table)"
    parser.add_argument("--modulus", type=int, metavar="M", help=about)
    parser.add_argument("--table", metavar="FILE", help="M rows of M digits: the operation table")
    parser.add_argument("--table-seed", type=int, default=0, help="of random orders and tables")


def task_of(name: str | None, flags: argparse.Namespace) -> Task:
    """The task that the flags describe. Without a name, each symbol has its standard meaning."""
    table = None if flags.table is None else read_table(flags.table, flags.modulus)
    median = getattr(flags, "median", "upper")
    task = Task("max" if name is None else name, flags.table_seed, median, flags.modulus, table)
    if name is not None and table and "table" not in task.operations:
        raise BadInput(f"{UNUSED_TABLE} {task.name}")
    return completed(task) if name is None else task
