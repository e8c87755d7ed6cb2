"""Runs the suites and the benchmarks on each real GPU and back end, and writes one report.

Started by `./dev test-gpu`, which builds what this needs.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent
# A hung GPU must not keep the report from being written.
SUITE_SECONDS = 3600

Device = dict[str, Any]


@dataclass
class Result:
    name: str
    # "passed", "failure" or "skipped", as JUnit has them.
    outcome: str
    detail: str = ""


@dataclass
class Run:
    """One suite on one device."""

    suite: str
    device: Device
    results: list[Result] = field(default_factory=list)
    seconds: float = 0
    table: str = ""

    def count(self, outcome: str) -> int:
        return sum(result.outcome == outcome for result in self.results)


def execute(run: Run, command: list[str]) -> tuple[bool, str, str]:
    """Whether the command succeeded, its stdout, and all of its output."""
    selector = run.device["selector"]
    variables = {**os.environ, "MGPU_DEVICE": selector, "MGPU_TEST_DEVICE": selector}
    done = subprocess.run(
        ["timeout", "--kill-after=10", str(SUITE_SECONDS), *command],
        cwd=ROOT,
        env=variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    everything = f"{done.stdout}{done.stderr}\nstatus {done.returncode}"
    return done.returncode == 0, done.stdout, everything


def note_silent_end(run: Run, succeeded: bool, output: str) -> None:
    """A suite that crashed, or ran nothing, has failed."""
    if not run.results or not (succeeded or run.count("failure")):
        run.results.append(Result("the suite as a whole", "failure", output))


def run_cases(run: Run, only: str, _: Path) -> None:
    command = ["cargo", "test", "--workspace", "--locked", "--test", run.suite]
    succeeded, stdout, output = execute(run, [*command, "--", "--format=json", only])
    outcomes = {"ok": "passed", "failed": "failure", "ignored": "skipped"}
    for line in stdout.splitlines():
        event = json.loads(line) if line.startswith('{ "type": "test"') else {}
        if event.get("event") in outcomes:
            detail = event.get("stdout") or event.get("message", "")
            run.results.append(Result(event["name"], outcomes[event["event"]], detail))
    note_silent_end(run, succeeded, output)


def run_lit(run: Run, only: str, folder: Path) -> None:
    report = folder / "lit.xml"
    command = ["lit", f"--xunit-xml-output={report}", f"--filter={only or '.'}", "spirv-tests"]
    succeeded, _, output = execute(run, command)
    if report.exists():
        for case in ElementTree.parse(report).iter("testcase"):
            name = f"{case.get('classname')}/{case.get('name')}"
            verdicts = [Result(name, it.tag, it.text or it.get("message", "")) for it in case]
            run.results.append(verdicts[0] if verdicts else Result(name, "passed"))
        report.unlink()
    note_silent_end(run, succeeded, output)


def run_benchmarks(run: Run, only: str, _: Path) -> None:
    """A missed target shows in the table, and is no failure."""
    name = run.suite.removeprefix("bench-")
    command = ["cargo", "bench", "--locked", "--bench", name, "--", *only.split()]
    succeeded, run.table, output = execute(run, command)
    run.results.append(Result(name, "passed" if succeeded else "failure", output))


SUITES: dict[str, Callable[[Run, str, Path], None]] = {
    "abi": run_cases,
    "sparse": run_cases,
    "xe": run_cases,
    "lit": run_lit,
    "bench-runtime": run_benchmarks,
    "bench-sparse": run_benchmarks,
}


def printable(text: str) -> str:
    """XML has no way to hold most control characters."""
    return "".join(it if it.isprintable() or it in "\n\t" else "?" for it in text)


def write_junit(runs: list[Run], path: Path) -> None:
    root = ElementTree.Element("testsuites")
    for run in runs:
        name = f"{run.device['selector']}.{run.suite}"
        counts = {"failures": str(run.count("failure")), "skipped": str(run.count("skipped"))}
        suite = ElementTree.SubElement(
            root, "testsuite", counts, name=name, tests=str(len(run.results))
        )
        suite.set("time", f"{run.seconds:.1f}")
        properties = ElementTree.SubElement(suite, "properties")
        for key in ("name", "driver"):
            ElementTree.SubElement(properties, "property", name=key, value=run.device[key])
        for result in run.results:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=result.name)
            if result.outcome != "passed":
                ElementTree.SubElement(case, result.outcome).text = printable(result.detail)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def output_of(*command: str) -> str:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    return (done.stdout or done.stderr).strip()


def summary(runs: list[Run]) -> str:
    commit = output_of("sh", "-c", "git describe --always --dirty 2>/dev/null")
    lines = [
        "# mgpu-oneapi on real GPUs\n",
        f"- {output_of('mgpu', '--version')} {commit}",
        f"- {platform.platform()}",
        f"- {output_of('sh', '-c', 'mlir-opt --version | grep -m1 version')}",
        "\n## Devices\n",
        f"```text\n{output_of('mgpu', 'devices')}\n```",
        "\n## Results\n",
        "| Device | Driver | Suite | Passed | Failed | Skipped |\n|---|---|---|---|---|---|",
    ]
    for run in runs:
        counts = [str(run.count(outcome)) for outcome in ("passed", "failure", "skipped")]
        cells = [run.device["selector"], run.device["driver"], run.suite, *counts]
        lines.append(f"| {' | '.join(cells)} |")
    for run in runs:
        title = f"{run.suite} on {run.device['selector']}"
        failed = [f"- `{it.name}`" for it in run.results if it.outcome == "failure"]
        if failed:
            lines += [f"\n## Failures of {title}\n", *failed]
        if run.table:
            lines += [f"\n## {title}", run.table]
    return "\n".join(lines) + "\n"


def find_gpus() -> list[Device]:
    done = subprocess.run(["mgpu", "devices", "--json"], capture_output=True, check=False)
    devices: list[Device] = json.loads(done.stdout)["devices"] if done.stdout else []
    return [device for device in devices if device["kind"] == "gpu"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev test-gpu", description=__doc__.splitlines()[0])
    parser.add_argument("--output", type=Path, required=True, help="the report's folder")
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE[=FILTER]", help=f"of {', '.join(SUITES)}; default: all"
    )
    arguments = parser.parse_args()
    wanted = [word.partition("=")[::2] for word in arguments.suites or SUITES]
    for suite, _ in wanted:
        if suite not in SUITES:
            parser.error(f"there is no suite '{suite}'; the suites are {', '.join(SUITES)}")
    gpus = find_gpus()
    if not gpus:
        print(f"dev: no GPU was found, so nothing was tested.\n\n{output_of('mgpu', 'devices')}")
        return 1

    folder: Path = arguments.output.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    runs: list[Run] = []
    for device in gpus:
        for suite, only in wanted:
            print(f"dev: {suite} on {device['selector']} ({device['name']})", flush=True)
            run, began = Run(suite, device), time.monotonic()
            SUITES[suite](run, only, folder)
            run.seconds = time.monotonic() - began
            runs.append(run)
            # After each suite, since a faulty GPU can take the machine down.
            write_junit(runs, folder / "junit.xml")
            (folder / "summary.md").write_text(summary(runs))
    passed, failed, skipped = (
        sum(run.count(outcome) for run in runs) for outcome in ("passed", "failure", "skipped")
    )
    print(f"dev: {passed} passed, {failed} failed, {skipped} skipped; the report is in {folder}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
