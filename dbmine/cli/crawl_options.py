"""The options of `dbmine crawl`, made from the declaration of the SQL function."""

from typing import Any, Literal, get_args, get_origin

import click

from dbmine.bridge.declare import FUNCTIONS, Parameter
from dbmine.runtime import arguments


def crawl_options() -> list[click.Parameter]:
    return [_option(parameter) for parameter in FUNCTIONS["crawl"].parameters if parameter.name != "seeds"]


def _option(parameter: Parameter) -> click.Option:
    """An option that is None or empty unless given, so that the defaults stay SQL's."""
    flag, kind = parameter.name.replace("_", "-"), arguments.unwrap(parameter.annotation)[0][0]
    default = "" if parameter.default is None else f" [default: {str(parameter.default).lower()}]"
    common: dict[str, Any] = {"help": parameter.description.replace("`", "") + default}
    if kind is bool:
        return click.Option([f"--{flag}/--no-{flag}"], default=None, **common)
    if get_origin(kind) is Literal:
        return click.Option([f"--{flag}"], type=click.Choice(get_args(kind)), **common)
    if get_origin(kind) is dict:
        return click.Option([f"--{flag}"], multiple=True, metavar="'NAME: VALUE'", callback=_pairs, **common)
    if get_origin(kind) is list:
        return click.Option([f"--{flag}"], multiple=True, callback=lambda _c, _p, given: list(given) or None, **common)
    return click.Option([f"--{flag}"], type=kind if kind in (int, float) else str, **common)


def _pairs(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str] | None:
    if not all(":" in pair for pair in given):
        raise click.BadParameter("write each as 'NAME: VALUE'")
    return {name.strip(): value.strip() for name, value in (pair.split(":", 1) for pair in given)} or None
