"""Lists the devices."""

import json
from dataclasses import dataclass, fields

from ._files import run_tool, tool_error


@dataclass(frozen=True)
class Device:
    """A device, as one back end offers it. `selector` is the MGPU_DEVICE value that picks it."""

    selector: str
    backend: str
    name: str
    kind: str
    default: bool
    driver: str
    memory_bytes: int
    local_memory_bytes: int
    compute_units: int
    max_block_threads: int
    subgroup_sizes: list[int]
    abilities: list[str]


def devices() -> list[Device]:
    """Every usable device. No driver is started in this process."""
    run = run_tool("devices", "--json")
    try:
        found = json.loads(run.stdout)["devices"]
    except ValueError:
        raise tool_error("devices", "NoDevice", run) from None
    return [Device(*(device[field.name] for field in fields(Device))) for device in found]
