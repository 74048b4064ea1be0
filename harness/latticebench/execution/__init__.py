"""Running a job: here, in other processes, or on a cluster."""
