"""The command that shows and clears the cache."""

import math

import click

from truetick.catalog import defaults
from truetick.cli import options


@options.command(
    "List or clear cached builds.",
    epilog="TRUETICK_CACHE sets the cache's folder, and TRUETICK_CACHE_LIMIT its size limit (default: "
    f"{defaults.CACHE_LIMIT}; off for no limit). Past the limit, the least recently used builds are removed.",
)
@click.argument("names", metavar="[KIND|ID]...", nargs=-1)
@click.option("--clear", is_flag=True, help="Remove the listed items, except those that a command is using.")
def cache(names: tuple[str, ...], clear: bool) -> None:
    """List or clear cached environments, built revisions and interrupted searches.

    \b
    Examples:
      truetick cache
      truetick cache --clear revisions

    A KIND is environments, revisions, rates or searches. What is removed is made again when needed.
    """
    from truetick.builds import inventory
    from truetick.builds.cache import cache_limit, cache_root
    from truetick.errors import unknown
    from truetick.quantities import counted, format_bytes
    from truetick.report.render.screen import Screen

    entries = inventory.entries(cache_root())
    known = {"environments", "revisions", "rates", "searches", *(entry.kind for entry in entries)}
    for name in set(names) - known - {entry.folder.name for entry in entries}:
        raise unknown("kind or id", name, known)
    chosen = [entry for entry in entries if not names or {entry.kind, entry.folder.name} & set(names)]
    screen = Screen()

    def total(these: list[inventory.CacheEntry]) -> str:
        return f"{counted(len(these), 'item')}, {format_bytes(sum(entry.size for entry in these))}"

    if clear:
        kept = [entry for entry in chosen if not inventory.clear(entry)]
        screen.line(
            f"Removed {total([entry for entry in chosen if entry not in kept])}, from {cache_root()}."
        )
        if kept:
            screen.line(f"Kept {total(kept)}, in use by a running command. Clear again after it ends.")
        return
    limit = (
        f"The size limit is {format_bytes(int(most))}."
        if (most := cache_limit()) < math.inf
        else "There is no size limit."
    )
    screen.line(f"{cache_root()} contains {total(chosen)}. {limit}")
    if chosen:
        for e in sorted(chosen, key=lambda entry: (entry.kind, entry.description)):
            screen.line(f"{e.kind:12}  {e.folder.name}  {format_bytes(e.size):>8}  {e.description}", indent=2)
        screen.line("To remove items, run `truetick cache --clear [KIND|ID]`.", "dim")
