"""What every importer is built from."""
