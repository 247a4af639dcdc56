"""The columns of the table in which a scan counts a pattern's extensions.

It has a row for each symbol. Symbol 2x starts a new step with item x, and 2x + 1 adds x to the last step.
"""

MARK = 0  # how far the symbol has been counted; 0 until it is seen
SUPPORT = 1
OCCURRENCES = 2
CURSOR = 3  # one past where its next occurrence goes; 0 if they are not kept
