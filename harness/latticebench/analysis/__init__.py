"""What a task needs in order to work on samples of any model (docs/plugins.md).

A task that subclasses `Analysis`, with `DataParameters` as its options, gets its samples as blocks. They come
from `--data` or, without that, from a `scan` over the points that `sample_options` describes.
"""

from latticebench.analysis.data_options import DataParameters
from latticebench.analysis.sample_options import SampleParameters
from latticebench.analysis.task import Analysis, Extent

__all__ = ["Analysis", "DataParameters", "Extent", "SampleParameters"]
