"""The command that shows and clears the cache."""

import click


@click.command(short_help="Show or clear cached builds.")
@click.argument("names", metavar="[KIND|ID]...", nargs=-1)
@click.option("--clear", is_flag=True, help="Remove them. They are built again when they are needed.")
def cache(names: tuple[str, ...], clear: bool) -> None:
    """List the cached environments, built revisions and interrupted searches.

    TRUETICK_CACHE names the cache's folder.

    \b
    Examples:
      truetick cache
      truetick cache --clear revisions
    """
    from truetick.builds import inventory
    from truetick.builds.cache import cache_root
    from truetick.errors import unknown
    from truetick.quantities import counted, format_bytes
    from truetick.report.render.screen import Screen

    entries = inventory.entries()
    known = {"environments", "revisions", "searches", *(entry.kind for entry in entries)}
    for name in set(names) - known - {entry.folder.name for entry in entries}:
        raise unknown("kind or id", name, known)
    chosen = [entry for entry in entries if not names or {entry.kind, entry.folder.name} & set(names)]
    total = f"{counted(len(chosen), 'item')}, {format_bytes(sum(entry.size for entry in chosen))}"
    screen = Screen()
    if clear:
        for entry in chosen:
            inventory.clear(entry)
        screen.line(f"Removed {total}, from {cache_root()}.")
        return
    screen.line(f"{cache_root()} holds {total}.")
    if chosen:
        for e in sorted(chosen, key=lambda entry: (entry.kind, entry.description)):
            screen.line(f"{e.kind:12}  {e.folder.name}  {format_bytes(e.size):>8}  {e.description}", indent=2)
        screen.line("`truetick cache --clear [KIND|ID]` removes them.", "dim")
