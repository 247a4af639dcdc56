from typing import NamedTuple

from dbmine_crawler.fetcher import Fetcher
from dbmine_crawler.frontier import Frontier
from dbmine_crawler.notes import Notes
from dbmine_crawler.options import Options
from dbmine_crawler.parsers import Parsers
from dbmine_crawler.robots import Robots
from dbmine_crawler.writer import Writer


class Tools(NamedTuple):
    """What the jobs of one call share."""

    options: Options
    frontier: Frontier
    fetcher: Fetcher
    robots: Robots
    parsers: Parsers
    writer: Writer
    notes: Notes
