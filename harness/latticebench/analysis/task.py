"""The base of a task that works on samples, wherever they come from."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from latticebench.analysis import scan
from latticebench.analysis.data_options import DataParameters
from latticebench.checks import Check, Status
from latticebench.errors import InputError
from latticebench.experiment import Context, Experiment, Needs, Outcome, Points, Rule
from latticebench.parameters import Parameters
from latticebench.sampling.sites import Site

if TYPE_CHECKING:
    from latticebench.data.blocks import Block


class Extent(NamedTuple):
    """How much data there is of one size."""

    site: Site
    sites: int
    blocks: int
    samples: int


class Analysis(Experiment):
    """A task that gets blocks of samples: from `--data`, or else by sampling. It need only `analyse` them."""

    parameters: ClassVar[type[Parameters]] = DataParameters
    reads_configurations: ClassVar[bool] = True
    """Whether the task needs more of a sample than its series."""
    tests_claims: ClassVar[bool] = False
    """Whether the parameters are claims that the task's own checks test, in place of those of `sample`."""

    @abstractmethod
    def analyse(self, params: Any, blocks: list["Block"], context: Context) -> Outcome:
        """Do the task's work."""

    def inspect(self, params: Any, blocks: list["Block"]) -> None:
        """Refuse samples that the task cannot use. Data are inspected before any work."""

    def memory(self, params: Any, extents: list[Extent]) -> int:
        """Return about the most bytes that the analysis itself takes."""
        return 0

    def kernels_for(self, params: DataParameters) -> tuple[str, ...]:
        return (params.definition.kernel, *self.kernels) if params.data is None else self.kernels

    def load(self, params: DataParameters, context: Context) -> "list[Block] | None":
        from latticebench.data.reader import Description, read_blocks

        if params.data is None:
            return None
        said = Description(params.model, params.sizes, params.described, params.packed, self.tests_claims)
        blocks = read_blocks(params.data, said)
        for block in blocks:
            if params.only_models and block.definition and block.definition.name not in params.only_models:
                known = " and ".join(params.only_models)
                raise InputError(
                    f"the ensemble is of the {block.definition.name} model, and this task knows only {known}"
                )
        self.inspect(params, blocks)
        return blocks

    def needs(self, params: DataParameters, context: Context) -> Needs:
        from latticebench.data.blocks import by_size

        if params.data is not None:
            extents = [
                Extent(same[0].site, same[0].sites, len(same), sum(block.samples for block in same))
                for same in by_size(context.loaded).values()
            ]
            return Needs(self.memory(params, extents))
        count = len(params.points) // len(params.sizes)
        extents = [
            Extent(point.site, point.sites, count, count * params.samples) for point in params.points[::count]
        ]
        sampling = scan.scan_needs(self._to_sample(params), context)
        return sampling._replace(memory=sampling.memory + self.memory(params, extents))

    def points(self, params: DataParameters) -> Points | None:
        return scan.scan_points(self._to_sample(params)) if params.data is None else None

    def agreement(self, params: DataParameters, same_stream: bool) -> dict[str, Rule]:
        return scan.scan_agreement(params, same_stream) if params.data is None else {}

    def run(self, params: DataParameters, context: Context) -> Outcome:
        if context.scanned is None:
            return self._run_on_data(params, context.loaded, context)
        return self._run_on_scan(params, context.scanned, context)

    def _run_on_data(self, params: DataParameters, blocks: list["Block"], context: Context) -> Outcome:
        outcome = self.analyse(params, blocks, context)
        if self.tests_claims:
            return outcome
        doubts = [
            Check(f"equilibrium, {block}", Status.INCONCLUSIVE, "the run that sampled it could not show it")
            for block in blocks
            if not block.equilibrated
        ]
        return replace(outcome, checks=doubts + outcome.checks)

    def _run_on_scan(self, params: DataParameters, sampled: Outcome, context: Context) -> Outcome:
        from latticebench.data.blocks import blocks_of
        from latticebench.results.tables import value_columns

        ensemble = sampled.ensemble
        assert ensemble is not None
        blocks = blocks_of([(ensemble, number) for number in range(len(ensemble.attributes))])
        self.inspect(params, blocks)
        outcome = self.analyse(params, blocks, context)
        if params.no_configurations and self.reads_configurations:
            if context.folder:
                (context.folder / ensemble.FILE).unlink()
            ensemble = None
        checks = outcome.checks if self.tests_claims else sampled.checks + outcome.checks
        # The sampled observables are stored, but a task that names no headline shows only its own tables.
        own_tables = {name: value_columns(table) for name, table in outcome.tables.items()}
        headline = (self.headline | outcome.headline) or own_tables
        tables = outcome.tables | sampled.tables
        return replace(outcome, tables=tables, checks=checks, ensemble=ensemble, headline=headline)

    def _to_sample(self, params: DataParameters) -> DataParameters:
        """A task that reads configurations keeps them until it has done so."""
        return params.model_copy(update={"no_configurations": False}) if self.reads_configurations else params
