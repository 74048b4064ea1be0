"""Reading people's configurations and images.

`files` turns a file of any format into an array, with `text`, `pickles` and `images`. `lattices` finds the
lattices in an array, and `values` stores them as a model's sites require. `reader` does all that for
`--data`, and gives `blocks`. `examples` serves the tasks that learn from images. `identity` hashes inputs.
"""
