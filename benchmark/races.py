"""foundry-fleet beside the plain script and the floor, at Azure's latencies."""

import statistics
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from benchmark.bench import OURS, PLAIN, bench, print_table
from foundry_sandbox import Timing

_REPEATS = 3
_STAGGER_SECONDS = 3  # so that processes which mostly sleep do not start up on top of each other
_NEAR_THE_FLOOR = 1.05


class Race(NamedTuple):
    label: str
    job: str  # as the plain script names it
    size: int
    speedup: float | None  # the target; None means near the floor


RACES = [
    Race("first deploy, 7 specialists", "deploy", 7, None),
    Race("first deploy, 70", "deploy", 70, None),
    Race("unchanged re-run, 7", "rerun", 7, 10),
    Race("unchanged re-run, 70", "rerun", 70, 50),
    Race("teardown, 7", "cleanup", 7, 2),
    Race("teardown, 70", "cleanup", 70, 2.2),
    Race("one grant on 100 projects", "roles", 100, 25),
]


def floor(race: Race, azure: Timing) -> float:
    """The longest chain of requests and waits that any client must make one after another."""
    return {
        "deploy": azure.read + race.size * azure.connection_put + azure.connection_settle + azure.answer,
        "rerun": azure.grant_list,
        "cleanup": azure.read + azure.agent_delete + race.size * azure.connection_delete,
        "roles": azure.grant_list + azure.grant_put,
    }[race.job]


def time_plain(job: str, size: int, azure: Timing) -> float:
    with bench() as place:
        if job == "roles":
            place.write_estate(size)
        elif job in ("rerun", "cleanup"):
            place.run(*PLAIN, "rerun", str(size))
        place.age(azure)
        return place.run(*PLAIN, job, "projects.txt" if job == "roles" else str(size)).seconds


def time_ours(race: Race, azure: Timing) -> float:
    command = {"roles": "roles apply access.yaml", "cleanup": "destroy"}.get(race.job, "apply")
    with bench() as place:
        (place.write_estate if race.job == "roles" else place.write_fleet)(race.size)
        if race.job in ("rerun", "cleanup"):
            place.run(*OURS, "apply", "--yes")
        place.age(azure)
        run = place.run(*OURS, *command.split(), "--yes")
        if bool(run.writes) == (race.job == "rerun"):
            raise SystemExit(f"{race.label} made {run.writes} writes.")
        return run.seconds


def run_races(scale: float) -> bool:
    """Says whether every target holds. The long jobs share the machine; our short ones get it alone."""
    azure = Timing.azure(scale, arm_throttling=True)
    deploys = [race for race in RACES if race.job == "deploy"]
    with ThreadPoolExecutor(len(RACES) + 2 * len(deploys)) as pool:

        def started(future: Future[float]) -> Future[float]:
            time.sleep(_STAGGER_SECONDS)
            return future

        plain = {race: started(pool.submit(time_plain, race.job, race.size, azure)) for race in RACES}
        careful = {race: started(pool.submit(time_plain, "careful", race.size, azure)) for race in deploys}
        first = {race: started(pool.submit(time_ours, race, azure)) for race in deploys}
    rows, all_hold = [["Job", "Plain script", "Floor", "foundry-fleet", "Result", "Target"]], True
    for race in RACES:
        theirs, least = plain[race].result(), floor(race, azure)
        baseline = f"{theirs:.1f} s"
        if race.speedup is None:
            ours = first[race].result()
            baseline += f" (careful: {careful[race].result():.1f} s)"
            result, target, holds = (
                f"{ours / least - 1:.1%} over the floor",
                "5%",
                ours <= least * _NEAR_THE_FLOOR,
            )
        else:
            ours = statistics.median(time_ours(race, azure) for _ in range(_REPEATS))
            result, target, holds = (
                f"{theirs / ours:.1f}x faster",
                f"{race.speedup}x",
                theirs / ours >= race.speedup,
            )
        all_hold &= holds or scale != 1
        verdict = "not judged" if scale != 1 else "met" if holds else "MISSED"
        rows.append([race.label, baseline, f"{least:.1f} s", f"{ours:.1f} s", result, f"{target}: {verdict}"])
    print_table(rows)
    return all_hold
