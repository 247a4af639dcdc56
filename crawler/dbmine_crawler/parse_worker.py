"""A parser process: answers pickled calls on its standard input until that closes."""

import gc
import pickle
import struct
import sys

from selectolax.lexbor import SelectolaxError

from dbmine_crawler import limits
from dbmine_crawler.errors import PageError

LENGTH = struct.Struct("<Q")


def serve() -> None:
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        if hard == resource.RLIM_INFINITY or hard > limits.PARSE_BYTES:
            resource.setrlimit(resource.RLIMIT_DATA, (limits.PARSE_BYTES, hard))
    gc.set_threshold(100_000)  # a page makes thousands of objects, and no cycles
    with open(0, "rb", 1 << 18) as calls, open(1, "wb", 1 << 18) as answers:
        while header := calls.read(LENGTH.size):
            function, arguments = pickle.loads(calls.read(LENGTH.unpack(header)[0]))
            try:
                outcome = function(*arguments)
            except PageError as error:
                outcome = error
            except (MemoryError, SelectolaxError):
                outcome = PageError(f"the page needs more than {limits.PARSE_BYTES >> 20:,} MiB to parse")
            except Exception as error:
                outcome = PageError(f"the page could not be parsed: {type(error).__name__} {error}".strip())
            answer = pickle.dumps(outcome, pickle.HIGHEST_PROTOCOL)
            answers.write(LENGTH.pack(len(answer)))
            answers.write(answer)
            answers.flush()
