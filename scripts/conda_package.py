"""Unpacks one package of conda-forge, without what it depends on.

Usage: conda_package.py FOLDER SPECIFICATION    such as `level-zero=1.29.0`
"""

import asyncio
import os
import sys

import rattler


async def unpack(folder: str, specification: str) -> None:
    found = await rattler.Gateway().query(
        ["conda-forge"], ["linux-64"], [specification], recursive=False
    )
    records = [record for records in found for record in records]
    if not records:
        sys.exit(f"conda-forge has no {specification}")
    await rattler.install([max(records)], folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(unpack(*sys.argv[1:]))
    # rattler's threads may crash an interpreter that is shutting down.
    os._exit(0)
