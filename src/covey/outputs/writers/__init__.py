"""A writer for each format. Each takes the table in pieces, and holds few of them at a time."""
