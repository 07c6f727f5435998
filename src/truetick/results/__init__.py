"""The records, clock arithmetic and the file format."""
