"""Running a task: in this process, in other processes, or on a cluster.

`job` checks a request, gives it a digest, and runs it into a folder. The digest covers the code that will
run, which `sources` hashes. `resources` refuses a job that cannot fit.

A task may begin with a scan of parameter points. `scans` cuts that into parts, which `parts` saves and joins,
so that it can be resumed or shared out.

`placement` holds the options that say where work runs, and opens a pool: local processes (`pools`) or Dask
(`cluster`). Every process that runs code of ours, here and in validation, timing and tracking, is a
`worker.Worker`, whose other end is the script `child`. `transport` carries plugins' objects to one.
"""
