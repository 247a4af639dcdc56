class InputError(Exception):
    """Something the caller can mend. The message names the argument or column, and the mend."""


class Cancelled(Exception):
    """The call was interrupted."""
