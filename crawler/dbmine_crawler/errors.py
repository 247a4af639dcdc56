class CrawlError(Exception):
    """The call cannot start or go on. The message names the cause and the mend."""


class PageError(Exception):
    """One page cannot be read. The message becomes its `error`."""
