from dbmine.bridge import Context, Result, table_function
from dbmine.bridge.declare import FUNCTIONS
from dbmine.catalog.wording import argument_text


@table_function(
    {"name": "VARCHAR", "family": "VARCHAR", "arguments": "VARCHAR[]", "description": "VARCHAR", "example": "VARCHAR"}
)
def dbmine_functions(context: Context) -> Result:
    """Every function, with its arguments, a description and an example.

    Example:
        SELECT name, arguments FROM dbmine_functions() WHERE family = 'links';
    """
    functions = FUNCTIONS.values()
    return {
        "name": [function.name for function in functions],
        "family": [function.family for function in functions],
        "arguments": [[argument_text(parameter) for parameter in function.parameters] for function in functions],
        "description": [function.description for function in functions],
        "example": [function.example for function in functions],
    }
