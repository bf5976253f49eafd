"""The `foundry-fleet` command."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from foundry_fleet.cli import options
from foundry_fleet.cli.terminal import FAILED, Terminal, leave

if TYPE_CHECKING:
    from foundry_fleet.cli.target import Target

adopt_option = click.option(
    "--adopt",
    metavar="NAME",
    multiple=True,
    help="Take over an agent or connection that this fleet did not make.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="foundry-fleet")
def cli() -> None:
    """Fleets of Microsoft Foundry agents, as code.

    Exit codes: 0 done; 1 failed; 2 differences found, under --detailed-exitcode; 3 done, except for
    grants that an administrator must make.
    """


@cli.command()
@options.target
def validate(target: Target, out: Terminal) -> int:
    """Check the definitions, offline."""
    from foundry_fleet.cli import offline

    return offline.validate(target, out)


@cli.command()
@options.target
@options.detailed_exitcode
@adopt_option
@click.option("--graph", is_flag=True, help="Print who calls whom as Mermaid instead, offline.")
def plan(target: Target, out: Terminal, detailed_exitcode: bool, adopt: tuple[str, ...], graph: bool) -> int:
    """Show what apply would change. Writes nothing."""
    if graph:
        from foundry_fleet.cli import offline

        return offline.graph(target, out)
    from foundry_fleet.cli import fleet

    return fleet.plan(target, out, adopt=adopt, detailed_exitcode=detailed_exitcode)


@cli.command()
@options.target
@options.yes
@options.no_wait
@adopt_option
def apply(target: Target, out: Terminal, yes: bool, no_wait: bool, adopt: tuple[str, ...]) -> int:
    """Make the project match the definitions, and prove that it answers."""
    from foundry_fleet.cli import fleet

    consent = options.consent(out, yes, "Make these changes?")
    return fleet.apply(target, out, consent, wait=not no_wait, adopt=adopt)


@cli.command()
@options.target
@options.yes
def destroy(target: Target, out: Terminal, yes: bool) -> int:
    """Remove every agent, connection and grant that the fleet owns."""
    from foundry_fleet.cli import fleet

    return fleet.destroy(target, out, options.consent(out, yes, "Delete all of these, for good?"))


@cli.command()
@options.target
def status(target: Target, out: Terminal) -> int:
    """Show what is there and what is still settling."""
    from foundry_fleet.cli import fleet

    return fleet.check(target, out, call=False)


@cli.command()
@options.target
def verify(target: Target, out: Terminal) -> int:
    """Try every hop with real calls, and name the broken one."""
    from foundry_fleet.cli import fleet

    return fleet.check(target, out, call=True)


def run(arguments: list[str] | None = None) -> int:
    """click would exit with 2 on bad usage, which here means that differences were found."""
    try:
        return int(cli.main(arguments, prog_name="foundry-fleet", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:
        pass
    return FAILED


def main() -> None:
    leave(run())
