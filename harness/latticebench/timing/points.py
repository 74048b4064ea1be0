"""The workloads that time a user's own model, size and couplings."""

from typing import Any

from latticebench.analysis import SampleParameters
from latticebench.analysis.scan import HOW_TO_SAMPLE
from latticebench.errors import InputError
from latticebench.parameters import parse
from latticebench.sampling.catalogue import DEFAULT_MODEL
from latticebench.sampling.workloads import workloads_of
from latticebench.spelling import as_list
from latticebench.workloads import Workload

SAMPLES = 2048
MOST_POINTS = 100


def point_workloads(given: dict[str, Any]) -> list[tuple[str, Workload]]:
    """Return each workload, with its kernel's name, for the points that some options of `sample` describe.

    A parameter that the model usually scans, and that is not given, takes the middle value of that scan.
    """
    model = SampleParameters.find_model(given.get("model", DEFAULT_MODEL))
    scans = {name: as_list(text) for name, text in model.scan.items() if name != "size"}
    middles = {name: str(values[len(values) // 2]) for name, values in scans.items()}
    params = parse(SampleParameters, {"samples": SAMPLES} | middles | given)
    if len(params.points) > MOST_POINTS:
        raise InputError(f"bench times at most {MOST_POINTS} points, and these are {len(params.points):,}")
    options = params.model_dump(include=set(HOW_TO_SAMPLE))
    points = sorted(params.points, key=lambda point: point.sites)
    return [(model.kernel, workload) for point in points for workload in workloads_of(point, options)]
