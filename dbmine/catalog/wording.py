from dbmine.bridge import literal
from dbmine.bridge.declare import REQUIRED, Parameter


def argument_text(parameter: Parameter) -> str:
    """An argument as it is typed, with its default."""
    return parameter.name if parameter.default is REQUIRED else f"{parameter.name} := {literal(parameter.default)}"
