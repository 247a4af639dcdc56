"""What `stream_trees` takes as `params`."""

from dataclasses import dataclass
from typing import Annotated

from dbmine.runtime import InputError, Range

MAX_SAMPLE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    confidence: Annotated[float, Range(0.5, below=1)] = 0.99
    min_sample: Annotated[int, Range(3, MAX_SAMPLE)] = 200
    max_sample: Annotated[int, Range(3, MAX_SAMPLE)] = 5000
    max_depth: Annotated[int, Range(1, 30)] = 10
    min_samples_leaf: Annotated[int, Range(1)] = 5
    prune: Annotated[float, Range(0, 1)] = 0.2
    max_history: Annotated[int, Range(0, 1_000_000)] = 100

    def __post_init__(self) -> None:
        if self.min_sample > self.max_sample:
            raise InputError(f"params.min_sample is above max_sample, which is {self.max_sample:,}. Set both")
