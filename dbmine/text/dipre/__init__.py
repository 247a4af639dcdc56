"""DIPRE (Brin, "Extracting Patterns and Relations from the World Wide Web"), with Snowball's confidences."""
