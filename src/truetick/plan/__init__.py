"""From what the user asked for to jobs that are ready to run, within limits."""
