"""What the subcommands share: the look of their help, and their common options."""

import dataclasses
import io
import json
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def example(*commands: str) -> str:
    """An epilog for `--help`: `@app.command(epilog=example("semiring ..."))`."""
    return "\b\n" + "\n  ".join(["Example:" if len(commands) == 1 else "Examples:", *commands])  # \b: do not wrap


def application(summary: str, *examples: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        epilog=example(*examples),
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def print_json(result: Any) -> None:
    """Print a result, which may hold dataclasses, for `--json`."""
    print(json.dumps(result, default=dataclasses.asdict, indent=2))


def _use_encoding(encoding: str) -> str:
    """Results go out in the input's encoding, so that one command can read what another wrote."""
    try:
        "a".encode(encoding)
    except (LookupError, UnicodeError):
        raise typer.BadParameter(f"there is no encoding {encoding!r}; try utf-8, cp1252 or utf-16") from None
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding=encoding)
    return encoding


Encoding = Annotated[
    str, typer.Option("--encoding", metavar="NAME", callback=_use_encoding, help="The encoding of text, in and out.")
]
TagsAt = Annotated[
    int | None, typer.Option("--tag-column", metavar="N", min=2, help="Where the tags are, in three or more columns.")
]
Input = Annotated[Path, typer.Argument(metavar="INPUT", help="A file, or - for standard input.")]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A model that `train` saved.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")]
Json = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Tags = Annotated[
    Literal["upos", "xpos"], typer.Option("--tags", case_sensitive=False, help="CoNLL column 4 (upos) or 5 (xpos).")
]
Iterations = Annotated[int, typer.Option("--iterations", metavar="N", min=0, help="The most iterations to run.")]
Tolerance = Annotated[
    float,
    typer.Option(
        "--tolerance",
        metavar="X",
        min=0,
        help="Stop when the objective gains at most this share of its size; 0 runs every iteration.",
    ),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, help="The seed of every random choice.")]
Scheduler = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Train on the workers of this Dask scheduler.")
]
Restart = Annotated[
    bool, typer.Option("--restart", help="Discard MODEL.checkpoint, from which a stopped run would resume.")
]
