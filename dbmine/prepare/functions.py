"""Data preparation in SQL."""

from dbmine.prepare import cleaning_functions as cleaning_functions
from dbmine.prepare import describing_functions as describing_functions
from dbmine.prepare import distance_functions as distance_functions
from dbmine.prepare import sampling_functions as sampling_functions
