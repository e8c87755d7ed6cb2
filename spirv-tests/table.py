"""Holds the table "What runs" in docs/lowering.md against one MLIR.

A row's programs must be among those that lit runs from the row's version on, and be refused before.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
LLVM_ROUTE = 22


def first_version(program: Path) -> int:
    """The oldest MLIR on which lit runs the program."""
    required = " ".join(re.findall(r"REQUIRES:(.*)", program.read_text()))
    versions = re.findall(r"mlir-(\d+)", required.replace("llvm-route", f"mlir-{LLVM_ROUTE}"))
    return max(map(int, versions), default=0)


def fault(program: Path, claimed: int, mlir_opt: str, version: int) -> str | None:
    if version >= claimed:
        return "lit does not run it" if first_version(program) > version else None
    command = ["mgpu", "lower", "--mlir-opt", mlir_opt, str(program)]
    status = subprocess.run(command, capture_output=True, check=False).returncode
    return None if status == 1 else f"it is not refused, and the status is {status}"


def main(mlir_opt: str, version: int) -> int:
    page = HERE.parent / "docs" / "lowering.md"
    section = page.read_text().split("## What runs")[1].split("\n## ")[0]
    rows = [line.split("|") for line in section.splitlines() if line.startswith("| ")][1:]
    faults = [] if rows else ["the table has no rows"]
    for _, feature, claimed, tests, _ in rows:
        programs = [page.parent / link for link in re.findall(r"\]\((.+?)\)", tests)]
        if not programs:
            faults.append(f"{feature.strip()}: it names no test")
        for program in programs:
            if found := fault(program, int(claimed), mlir_opt, version):
                faults.append(f"{program.name}, from MLIR {int(claimed)}, on {version}: {found}")
    print("\n".join(faults) or f"{len(rows)} rows hold")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], int(sys.argv[2])))
