"""From ratios between commits to the level of each commit, and to steps."""
