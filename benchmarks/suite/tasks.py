"""Whole tasks through the Python call: their time at a small and a large size, and their memory."""

from typing import Any

from latticebench.plugins.records import resolve
from latticebench.plugins.registry import registry
from latticebench.tracking.suite import task_benchmark

SCAN = "2.0:2.8:0.05"
SIZES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "sample": ({"size": 8, "temperature": 2.3}, {"size": 64, "temperature": "2.0,2.27,2.6"}),
    "pca": (
        {"size": 8, "temperature": SCAN, "samples": 500},
        {"size": 32, "temperature": SCAN, "samples": 2000},
    ),
    "reweight": ({"size": 8, "temperature": "2.2,2.4"}, {"size": "16,24", "temperature": "2.1:2.5:0.05"}),
    "audit": ({"size": 8, "temperature": 2.3, "samples": 2000}, {"size": 48, "temperature": 2.3}),
    "autoencoder": ({"size": 8, "temperature": SCAN, "samples": 200}, {"size": 24, "samples": 1000}),
    "rbm-rg": ({"size": 8, "samples": 2000}, {"samples": 4000, "epochs": 3}),
    "rg-flow": ({"size": 16, "samples": 2000}, {"samples": 5000}),
    "phi4-sample": ({"size": 4}, {"size": 32, "samples": 2000}),
    "phi4-fit": ({"size": 3, "g4": 0}, {"size": 4}),
    "phi4-reweight": ({"source": "a3", "samples": 10_000}, {"source": "a3", "samples": 200_000}),
    "phi4-learn": ({"example": "gaussian", "size": 3, "samples": 1000}, {"size": 12}),
    "phi4-net": ({"size": 8, "epochs": 3}, {"epochs": 10}),
}

for name, task in registry().tasks.items():
    if name in SIZES:
        small, large = ({"backend": "numba", **params} for params in SIZES[name])
        globals().update(task_benchmark("time", f"{name}, small", name, small))
        globals().update(task_benchmark("time", f"{name}, large", name, large))
        globals().update(task_benchmark("peakmem", f"{name}, large", name, large))
    elif not any(field.is_required() for field in resolve(task.experiment).parameters.model_fields.values()):
        globals().update(task_benchmark("time", name, name, {}))  # A plugin's, with its defaults.
