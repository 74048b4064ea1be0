"""An epoch of CD-1 beside a PyTorch loop.

Ours is the whole public call, with its scores and checks, over its epochs. The peer's is its loop alone.
"""

from functools import partial

import numpy as np
import torch
from comparison import compare_rates, named, timed

import latticebench

SAMPLES, HIDDEN, BATCH, EPOCHS = 20_000, 400, 100, 15
RATE, MOMENTUM, L1 = 0.02, 0.5, 0.01


def torch_epoch(data: torch.Tensor) -> None:
    """In place wherever PyTorch can, with units of -1 and +1."""
    weights, visible_bias, hidden_bias = (
        0.01 * torch.randn(1600, HIDDEN),
        torch.zeros(1600),
        torch.zeros(HIDDEN),
    )
    speeds = [torch.zeros_like(values) for values in (weights, visible_bias, hidden_bias)]

    def draw(means: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(means).uniform_(-1, 1).add_(means).sign_()

    for rows in torch.randperm(len(data)).split(BATCH):
        visible = data[rows]
        positive = torch.addmm(hidden_bias, visible, weights).tanh_()
        ends = draw(torch.addmm(visible_bias, draw(positive), weights.T).tanh_())
        negative = torch.addmm(hidden_bias, ends, weights).tanh_()
        both = torch.cat([visible, ends]).T, torch.cat([positive, -negative])
        speeds[0].addmm_(*both, beta=MOMENTUM, alpha=RATE / BATCH).add_(weights.sign(), alpha=-RATE * L1)
        speeds[1].mul_(MOMENTUM).add_((visible - ends).mean(0), alpha=RATE)
        speeds[2].mul_(MOMENTUM).add_((positive - negative).mean(0), alpha=RATE)
        for values, speed in zip((weights, visible_bias, hidden_bias), speeds, strict=True):
            values.add_(speed)


def main() -> None:
    # A tenth of our rows are held out, so we get more of them.
    ensemble = latticebench.run("sample", size=40, temperature=1 / 0.408, samples=SAMPLES * 10 // 9).ensemble
    assert ensemble is not None
    data = torch.from_numpy(ensemble.configurations()[:SAMPLES].reshape(SAMPLES, -1).astype(np.float32))
    run = partial(latticebench.run, "rbm-rg", data=ensemble, layers=HIDDEN, epochs=EPOCHS, no_control=True)

    def ours(threads: int, seed: int) -> float:
        return EPOCHS / timed(lambda: run(backend="numba", seed=seed, threads=threads))[1]

    torch.set_num_threads(1)
    work, one = "RBM, 1600 x 400, 20,000 samples: epochs/s", partial(ours, 1)
    compare_rates(work, named("torch"), 1.5, one, lambda _: 1 / timed(lambda: torch_epoch(data))[1])
    compare_rates(f"Two threads. {work}", "one thread", 1.7, partial(ours, 2), one)


if __name__ == "__main__":
    main()
