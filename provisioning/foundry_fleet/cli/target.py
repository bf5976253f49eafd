"""What a command or a hook works on."""

from dataclasses import dataclass
from pathlib import Path

from foundry_fleet.cli.terminal import Terminal
from foundry_fleet.definitions.fleet import Fleet
from foundry_fleet.definitions.load import load_fleet
from foundry_fleet.errors import FleetError, InvalidInput
from foundry_fleet.settings import Settings


@dataclass(frozen=True)
class Target:
    definitions: Path
    project: str | None = None
    environment: str | None = None

    def settings(self, *, needs_project: bool = True) -> Settings:
        root = self.definitions.resolve().parent
        return Settings.load(root, self.project, self.environment, needs_project=needs_project)

    def load(self, out: Terminal) -> tuple[Settings, Fleet]:
        try:
            settings = self.settings()
            fleet = load_fleet(self.definitions, settings, settings.project)
        except InvalidInput:
            raise
        except FleetError:
            load_fleet(self.definitions, Settings({}))  # a wrong folder explains a missing project
            raise
        out.problems(fleet.warnings)
        return settings, fleet
