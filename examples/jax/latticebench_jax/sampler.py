import jax
import jax.numpy as jnp
import numpy as np

from latticebench import PlainSampler


@jax.jit
def sweeps(spins, colour, colours, coupling, steps, seed):
    key = jax.random.key(seed, impl="rbg")  # It compiles faster than the default generator.

    def update(n, spins):
        field = sum(jnp.roll(spins, shift, axis) for shift in (1, -1) for axis in (1, 2))
        uniform = jax.random.uniform(jax.random.fold_in(key, n), spins.shape)
        drawn = jnp.where(uniform < jax.nn.sigmoid(2 * coupling * field), 1, -1).astype(spins.dtype)
        return jnp.where(colour == n % colours, drawn, spins)

    return jax.lax.fori_loop(0, steps * colours, update, spins)


def advance(spins, model, algorithm, steps, seed):
    # Neighbours must differ in colour, and an odd side needs a third colour for its last site.
    rows, columns = (np.append(np.arange(side - 1) % 2, 1 + side % 2) for side in spins.shape[1:])
    colours = 3 if model.rows % 2 or model.columns % 2 else 2
    colour = np.add.outer(rows, columns) % colours
    return sweeps(spins, colour, colours, model.coupling / model.temperature, steps, np.uint32(seed))


SAMPLER = PlainSampler(advance, algorithms=["metropolis"])
