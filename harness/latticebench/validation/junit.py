"""A validation as JUnit XML, which CI systems display."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from latticebench.checks import Status
from latticebench.errors import InputError
from latticebench.validation.running import Finding, Validation

# An inconclusive case is no pass, and a skipped one would look like one.
TAGS = {
    Status.FAIL: "failure",
    Status.INCONCLUSIVE: "failure",
    Status.ERROR: "error",
    Status.UNSUPPORTED: "skipped",
    Status.UNAVAILABLE: "skipped",
}
COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def document(report: Validation) -> str:
    """Return the XML, with a suite for each backend, and in it a class for each kernel."""
    root = Element("testsuites", name="latticebench validate")
    for backend, checks in report.checks.items():
        if all(check.status == Status.UNSUPPORTED for check in checks):
            checks = [*checks, Finding("any case", Status.INCONCLUSIVE, "nothing was checked", kernel="any")]
        suite = SubElement(root, "testsuite", name=backend, time=f"{sum(c.seconds for c in checks):.3f}")
        for check in checks:
            place = f"{backend}.{check.kernel}"
            case = SubElement(
                suite, "testcase", classname=place, name=check.name, time=f"{check.seconds:.3f}"
            )
            if check.status in TAGS:
                message = f"{check.status}: {check.detail}"
                problem = SubElement(case, TAGS[check.status], message=message)
                problem.text = str(check) if check.reproduce else None
            if check.printed:
                SubElement(case, "system-out").text = check.printed
    for group in root, *root:
        group.set("tests", str(len(group.findall(".//testcase"))))
        for name, tag in COUNTS.items():
            if group is not root or name != "skipped":  # JUnit's schema has no such count on the root.
                group.set(name, str(len(group.findall(f".//{tag}"))))
    indent(root)
    return NOT_XML.sub("\ufffd", f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, "unicode")}\n')


def write(path: Path, report: Validation | None) -> None:
    """Write a report. With none, empty the file: a bad path then shows at once, and no old verdict stays."""
    try:
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(1000)
            if head and b"<testsuite" not in head:
                raise InputError(f"{path} exists and is not a JUnit file. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(document(report) if report else "", encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from error
