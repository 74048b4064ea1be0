"""Check what a learned action reproduces: the distribution of values, and an image from a random start."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.special import chdtri

from latticebench.checks import Check, Status
from latticebench.phi4.chains import FieldChains
from latticebench.phi4.contract import STEP, Reals
from latticebench.statistics.autocorrelation import Floats
from latticebench.statistics.metric import Metric, with_error
from latticebench.statistics.weights import jackknife_error

TOLERANCE = 0.02
WELL_TOLERANCE = 0.05  # A quartic well is skewed, so even the best fit to a Gaussian peak is a little wider.
ALLOWED_ERRORS = 5  # This is wide, as the couplings carry about as much sampling noise again.
BINS = 240
SWEEPS = (0, 1, 10, 50)
STEP_DECAY = 0.9  # Each sweep from a random start shortens the Metropolis step by this factor.
WIDTH_SLACK = 1.1


def distribution(data: Reals, noise: float, model: Reals) -> pd.DataFrame:
    """Tabulate the density of the values at all the sites together, for the data and for the model."""
    low, high = min(data.min() - 4 * noise, model.min()), max(data.max() + 4 * noise, model.max())
    edges = np.linspace(low, high, BINS + 1, dtype=np.float64)
    data_density, _ = np.histogram(data, edges, density=True)
    model_density, _ = np.histogram(model, edges, density=True)
    if noise > 1e-6 * (high - low):
        data_density = gaussian_filter1d(data_density, noise / (edges[1] - edges[0]), mode="constant")
    return pd.DataFrame({"phi": (edges[1:] + edges[:-1]) / 2, "data": data_density, "model": model_density})


def mean_and_width(fields: Reals, chosen: Reals | bool = True) -> tuple[Metric, Metric]:
    """Measure the chosen values of fields[chain, record, site], with jackknife errors over the chains."""
    values = fields.astype(np.float64)
    weights = np.broadcast_to(chosen, fields.shape)
    sums = np.array([(weights * values**power).sum(axis=(1, 2)) for power in range(3)])
    total = sums.sum(axis=1, keepdims=True)
    count, first, second = np.hstack([total, total - sums])
    with np.errstate(invalid="ignore", divide="ignore"):  # A peak may be missing.
        found = np.column_stack([first / count, np.sqrt(second / count - (first / count) ** 2)])
    errors = jackknife_error(found)
    return Metric(float(found[0, 0]), float(errors[0])), Metric(float(found[0, 1]), float(errors[1]))


def check_peak(
    name: str, found: tuple[Metric, Metric], mean: float, width: float, tolerance: float = TOLERANCE
) -> Check:
    """Check the model's mean and width against the data's.

    The tolerance is a share of the width or, for the mean, of the larger of mean and width. Where a mode
    of the whole lattice leaves the errors wider than that, they take its place.
    """
    values, errors = np.array(found).T
    allowed = np.maximum(tolerance * np.array([max(abs(mean), width), width]), ALLOWED_ERRORS * errors)
    status = Status.PASS if (np.abs(values - [mean, width]) <= allowed).all() else Status.FAIL
    detail = f"{with_error(*found[0])} and {with_error(*found[1])}, for the data's {mean:.4g} and {width:.4g}"
    return Check(name, status, detail)


def check_distribution(data: Reals, noise: float, model: Reals, linear: bool) -> Iterator[Check]:
    """Check the model's values. Without a linear term, it must give the data and their mirror image."""
    mean = float(data.mean(dtype=np.float64))
    width = math.hypot(data.std(dtype=np.float64), noise)
    if linear:
        yield check_peak("mean and width", mean_and_width(model), mean, width)
    elif abs(mean) > 5 * width:
        for name, side in ("the data's peak", np.sign(mean)), ("its mirror image", -np.sign(mean)):
            found = mean_and_width(model, side * model > 0)
            yield check_peak(f"mean and width of {name}", found, side * abs(mean), width, WELL_TOLERANCE)
    else:
        yield check_peak(
            "mean and width, with the data's mirror image", mean_and_width(model), 0, math.hypot(mean, width)
        )


def sweeps_from_random(chains: FieldChains, low: float, high: float) -> Floats:
    """Evolve a random field by local sweeps, and return it after each number of them in SWEEPS.

    The Metropolis step starts as long as the data's range.
    """
    generator = np.random.default_rng(chains.key)
    fields = [generator.uniform(low, high, (1, chains.action.sites)).astype(np.float32)]
    chain = chains.open_at(fields[0])
    for sweep in range(SWEEPS[-1]):
        constants = chains.plan.constants.copy()
        constants[:, STEP] = np.maximum(constants[:, STEP], (high - low) * STEP_DECAY**sweep)
        plan = chains.plan._replace(constants=constants, sweeps=1, clusters=0)
        field = chain.record(plan, chains.move + sweep, 1, 1)
        if sweep + 1 in SWEEPS:
            fields.append(field)
    return np.array([field.reshape(chains.action.a.shape) for field in fields])


def check_image(field: Floats, image: Reals, noise: float, alarm: float) -> Check:
    """Check that a field is as close to the image as Gaussian noise of the given width would leave it."""
    distance = float(np.sqrt(np.mean((field - image) ** 2)))
    limit = WIDTH_SLACK * noise * math.sqrt(chdtri(image.size, alarm) / image.size)
    detail = f"the field is {distance:.3g} from it (rms), and --noise is {noise:g}"
    return Check(
        f"the image after {SWEEPS[-1]} sweeps", Status.PASS if distance <= limit else Status.FAIL, detail
    )
