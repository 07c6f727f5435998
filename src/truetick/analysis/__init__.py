"""Pure functions from records to records: no I/O and no clock."""
