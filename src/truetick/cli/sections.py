"""Lists a command's options under headings, with the everyday ones first."""

from collections.abc import Sequence
from typing import Any

import click

_COMMON = "Common options"


class SectionOption(click.Option):
    """An option that is listed under `section`. One with no section is among the common ones."""

    def __init__(self, *arguments: Any, section: str | None = None, **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.section = section


class SectionedCommand(click.Command):
    """`everyday` names the flags that lead the list, in their order, whatever their sections."""

    def __init__(self, *arguments: Any, everyday: str = "", **attributes: Any) -> None:
        super().__init__(*arguments, **attributes)
        self.everyday = everyday.split()

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        by_flag = {flag: option for option in options for flag in option.opts}
        leading = [by_flag[flag] for flag in self.everyday]
        sections = {_COMMON: list(leading)}
        for option in options:
            if option not in leading:
                sections.setdefault(getattr(option, "section", None) or _COMMON, []).append(option)
        for title, listed in sections.items():
            with formatter.section(title if len(sections) > 1 else "Options"):
                formatter.write_dl(_rows(listed, ctx), col_max=24)


def _rows(options: Sequence[click.Option], ctx: click.Context) -> list[tuple[str, str]]:
    records = ((option.get_help_record(ctx), option.multiple) for option in options)
    return [(row[0], row[1] + " Repeatable." * repeats) for row, repeats in records if row]
