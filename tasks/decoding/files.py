"""Machines from and to files, in whichever format."""

import os
import re
from typing import Literal

from semiring import SemiringError
from tasks import alignment
from tasks.alignment.tables import is_table, parse_table
from tasks.decoding.carmel import carmel_lines, parse_carmel
from tasks.decoding.machine import Machine
from tasks.decoding.openfst import openfst_lines, parse_openfst, read_symbol_table, symbol_table_lines
from tasks.files.model_file import is_model
from tasks.files.text import FilePath, read_text, write_text

MachineFormat = Literal["carmel", "openfst"]

_GAP = r"(?:\s|[%#].*)*+"
_CARMEL = re.compile(rf'\s*[%#("*]|\s*[^\s(]++{_GAP}(?:\(|\Z)')


def read_machine(path: FilePath, encoding: str = "utf-8") -> Machine:
    """A machine in carmel's or OpenFst's text format, or an aligner's model file or table; the contents tell which."""
    if is_model(path):
        return Machine.from_aligner(alignment.load(path))
    text = read_text(path, encoding)
    if is_table(text):
        return Machine.from_aligner(parse_table(enumerate(text.split("\n"), 1), path), threshold=0.0)
    return (parse_carmel if _CARMEL.match(text) else parse_openfst)(os.fspath(path), text)


def read_openfst(
    path: FilePath,
    *,
    acceptor: bool | None = None,
    input_symbols: FilePath | None = None,
    output_symbols: FilePath | None = None,
    encoding: str = "utf-8",
) -> Machine:
    """OpenFst text, with what `fstcompile` takes as options."""
    tables = (None if file is None else read_symbol_table(file, encoding) for file in (input_symbols, output_symbols))
    return parse_openfst(os.fspath(path), read_text(path, encoding), acceptor, *tables)


def write_machine(
    machine: Machine | alignment.Aligner,
    path: FilePath,
    machine_format: MachineFormat = "carmel",
    *,
    symbol_table: FilePath | None = None,
    encoding: str = "utf-8",
) -> None:
    """`symbol_table` is where to write the table that `fstcompile` needs beside OpenFst text."""
    if machine_format not in ("carmel", "openfst"):
        raise SemiringError(f"a machine's format must be 'carmel' or 'openfst', not {machine_format!r}")
    if isinstance(machine, alignment.Aligner):
        machine = Machine.from_aligner(machine)
    with write_text(path, encoding) as file:
        file.writelines(carmel_lines(machine) if machine_format == "carmel" else openfst_lines(machine))
    if symbol_table is not None:
        with write_text(symbol_table, encoding) as file:
            file.writelines(symbol_table_lines(machine))
