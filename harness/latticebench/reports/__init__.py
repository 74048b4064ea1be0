"""`latticebench report`: one self-contained HTML page for any output folder.

`page` works out what a folder holds, and writes its page. A result and a suite also show themselves in a
notebook, so their templates live with them, in `results/templates` and `suites/templates`.
"""
