"""The verbs, one a file. Each reads its arguments and hands the work down."""
