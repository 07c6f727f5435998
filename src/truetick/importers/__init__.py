"""One module a foreign format, from bytes to records. A live profile takes the same path as a file."""
