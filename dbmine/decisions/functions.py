"""Decision analysis in SQL. Importing each module declares its functions."""

from dbmine.decisions import case_functions, criteria_functions, payoff_functions, rank_functions

__all__ = ["case_functions", "criteria_functions", "payoff_functions", "rank_functions"]
