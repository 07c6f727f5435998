"""The command that writes a first suite."""

from pathlib import Path

import click

from truetick.catalog.defaults import SUITE_FILE
from truetick.cli import options
from truetick.cli.stderr import say
from truetick.quantities import counted, first_few
from truetick.report.render.text import printable


@options.command("Write a truetick.toml for the models and functions found.")
@click.argument("file", metavar="[FILE]", type=click.Path(), default=SUITE_FILE)
def init(file: str) -> None:
    """Write a commented truetick.toml, to use with `truetick check`.

    \b
    Examples:
      truetick init
      truetick init benchmarks/truetick.toml

    Searches the file's folder and its subfolders for model files, and for Python functions named run or
    with a name like bench, benchmark, infer, inference or predict (bench_decode, run_inference). Hidden
    folders, virtual environments and test files are skipped.
    None of your code is run, and no file is overwritten.
    """
    from truetick.suite.starter import write_starter
    from truetick.worker.system import system

    found = write_starter(Path(file).expanduser())
    ready = [printable(each.workload) for each in found if not each.problem]
    say(f"Wrote {file} with {counted(len(ready), 'workload')}: {first_few(ready, 5)}.")
    if left_out := len(found) - len(ready):
        say(f"Commented out {counted(left_out, 'workload')} that cannot run yet. The file says why.")
    check = "truetick check" + ("" if file == SUITE_FILE else f" {system.quote(file)}")
    say(f"Next, review {file}, since every workload in it will be run. Then:")
    say(f"  {check}                 # time each workload")
    say(f"  {check} --against main  # fail if one is slower than on main")
