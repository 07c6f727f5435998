"""Prints a benchmark's results as they stand in docs/reference/benchmarks.md."""


def print_table(headings, rows):
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
