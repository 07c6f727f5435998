"""What pytest loads in every session. It adds the options, and imports the gate only if they are used."""

from collections.abc import Generator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("truetick", "comparing benchmarks with a git revision (truetick)").addoption
    add(
        "--truetick-against",
        metavar="REVISION",
        help="Compare each test that calls the benchmark fixture with the merge base of REVISION and HEAD.",
    )
    add(
        "--truetick-fail-above",
        metavar="[METRIC=]5%",
        action="append",
        help="Fail a test that got confidently worse by more than this. Repeatable. Default: 5%%.",
    )
    add("--truetick-total-time", metavar="TIME", help="Time budget for all the comparisons, as in 10m.")
    add("--truetick-strict", action="store_true", help="Also fail a test that was not decided.")
    add(
        "--truetick-set",
        metavar="KEY=VALUE",
        action="append",
        help="Give every test a key of truetick.toml, as in threads=1 or budget.p99=20ms. Repeatable.",
    )
    add(
        "--truetick-output",
        metavar="FILE",
        action="append",
        help="Save the result as FILE.json, or a report as FILE.html, FILE.md or FILE.csv. Repeatable.",
    )


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    if early_config.known_args_namespace.truetick_against is not None:
        from truetick.ci.pytest_gate import PytestGate

        early_config.pluginmanager.register(PytestGate(early_config, parser, args), "truetick-gate")
    yield


def pytest_configure(config: pytest.Config) -> None:
    """A gate that is asked for and does not run would pass every change."""
    given = [name for name, value in vars(config.option).items() if name.startswith("truetick_") and value]
    # A project may keep the other options in its addopts, for the runs that do give a revision.
    flags = [word for word in config.invocation_params.args if str(word).startswith("--truetick-")]
    if given and flags and config.option.truetick_against is None:
        raise pytest.UsageError(
            f"{flags[0].partition('=')[0]} needs a revision to compare with. Add --truetick-against=main."
        )
