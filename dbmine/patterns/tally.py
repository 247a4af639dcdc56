"""The table in which a scan counts a pattern's extensions.

It has a row for each symbol. Symbol 2x starts a new step with item x, and 2x + 1 adds x to the last step.
"""

import numpy as np

TALLY = np.dtype(
    [
        ("mark", np.int64),  # how far the symbol has been counted
        ("support", np.int64),
        ("occurrences", np.int64),
        ("cursor", np.int64),  # 0 until it is seen, then -1; if it is frequent, one past where its next occurrence goes
    ]
)
