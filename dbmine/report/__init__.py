"""One page that describes a database: its crawls, tables and models."""
