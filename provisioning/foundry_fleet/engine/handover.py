"""The access file that a deployer who may not grant passes to a platform team."""

import yaml

from foundry_fleet import marks
from foundry_fleet.engine.wiring import Wiring


def access_file(wiring: Wiring) -> str:
    """A later version of the file revokes what it leaves out, so it lists every grant that the fleet
    needs, and its name is this project's alone."""
    fleet, project = wiring.fleet, wiring.live.project
    narrow = fleet.config.grant_scope == "agent"
    content = {
        "name": f"{fleet.name[:54]}-{marks.digest(f'{project.key}|{fleet.name}', 8)}",
        "projects": [project.id],
        "grants": [
            {"agent": agent.name} | ({"agents": list(agent.calls)} if narrow else {})
            for agent in fleet.agents.values()
            if agent.calls
        ],
    }
    return yaml.safe_dump(content, sort_keys=False)
