"""Arguments in, one call, one rendering out."""
