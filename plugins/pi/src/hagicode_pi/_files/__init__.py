"""Pi's files, read and written with no Pi running."""
