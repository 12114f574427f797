"""The `fairmiss-stats` command. Command modules import their libraries late, so that `--help` is quick."""

import atexit
import gc
import io
import pkgutil
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.language import speaking
from fairmiss_stats.cli import commands


def _refuse_repeats(context: click.Context, args: list[str]) -> None:
    """click keeps the last value of a repeated option, and drops the others without a word."""
    _, _, given = context.command.make_parser(context).parse_args(list(args))
    for option in given:
        if isinstance(option, click.Option) and not option.multiple and given.count(option) > 1:
            flags = " or ".join([*option.opts, *option.secondary_opts])
            raise FairmissError(
                f"{flags} was given more than once, and takes one value. Run the command once for each."
            )


class _Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # A console that lacks a letter must not cost the user a report.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        # Otherwise Python searches the libraries for garbage as it loads them and as it exits, which takes a second.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        return super().main(*args, **kwargs)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[Any, Any, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _refuse_repeats(click.Context(command, ctx, name), rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        with speaking("shell"), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(f"Note: {message}", err=True)
            try:
                return super().invoke(ctx)
            except FairmissError as error:
                click.echo(f"Error: {error}", err=True)
                ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="fairmiss-stats")
def main() -> None:
    """Is a model fair in the whole population, and could the missing data overturn that?"""


for _module in pkgutil.iter_modules(commands.__path__):
    main.add_command(import_module(f"{commands.__name__}.{_module.name}").command)
