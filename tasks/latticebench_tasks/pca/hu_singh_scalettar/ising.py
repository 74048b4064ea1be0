"""The Ising model's transition: the second component peaks there, on an infinite lattice."""

from latticebench.checks import Check, Status
from latticebench.experiment import Outcome
from latticebench_tasks.shared.peaks import CHECK_NAME, extrapolate_peaks
from latticebench_tasks.shared.scans import ScanTable


def transition(scan: ScanTable, seed: int) -> Outcome:
    if scan.axis != "temperature" or scan.varied:
        reason = "that needs a scan of the temperature alone"
        return Outcome(
            {}, [Check(CHECK_NAME, Status.UNSUPPORTED, reason)], notes=[f"No extrapolated Tc: {reason}."]
        )
    peaks, critical, check = extrapolate_peaks(scan.table, "p2_subspace", seed)
    tables = {"peaks": peaks} if len(peaks) else {}
    if critical is None:
        return Outcome(tables, [check], notes=[f"No extrapolated Tc: {check.detail}."])
    return Outcome(tables, [check], {"critical_temperature": critical})
