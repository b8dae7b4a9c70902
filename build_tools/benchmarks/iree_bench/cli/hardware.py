"""`iree-bench backends`, `devices` and `doctor`."""

from pathlib import Path

import click

from iree_bench.cli.common import PATH, format_option, print_json
from iree_bench.cli.device_options import device_options, tool_dir_option
from iree_bench.devices.connect import DeviceChoice
from iree_bench.run.doctor import examine
from iree_bench.run.inventory import list_backends
from iree_bench.run.provenance import machine_of
from iree_bench.toolchain.backends import backends_for
from iree_bench.workflows.running import open_station

_INSTALLED = {True: "installed", False: "not in these tools", None: "not checked"}


@click.command()
@click.option("--tool-dir", type=PATH, envvar="IREE_HOST_BIN_DIR", help="Your own build's tools.")
@format_option
def backends(tool_dir: Path | None, output_format: str) -> None:
    """List compiler backends, runtime drivers, and which go together."""
    inventory = list_backends(tool_dir)
    if output_format == "json":
        print_json(inventory)
        return
    version = inventory.compiler_version or "not found"
    click.secho(f"Backends: for TARGET_BACKEND and iree-compile ({version})", bold=True)
    for backend in inventory.backends:
        click.echo(
            f"\n{backend.name} ({_INSTALLED[backend.installed]}): {backend.purpose}\n"
            f"  Choose it for: {backend.choose_when}\n"
            f"  Flags:         {' '.join(backend.compile_flags)}\n"
            f"  Runs on:       {', '.join(backend.drivers) or 'the driver that you name'}"
        )
    version = inventory.runtime_version or "not found"
    click.secho(f"\nDrivers: for DRIVER and the runtime's tools ({version})", bold=True)
    for driver in inventory.drivers:
        click.echo(
            f"\n{driver.name} ({_INSTALLED[driver.installed]}): {driver.purpose}\n"
            f"  Choose it for: {driver.choose_when}\n"
            f"  Flag:          {driver.runtime_flag}\n"
            f"  Runs:          {', '.join(driver.backends) or 'the backend of its plugin'}"
            + (f"\n  Needs:         {driver.needs}" if driver.needs else "")
        )
    click.echo("\nTo see which drivers find a device here: iree-bench devices")


@click.command()
@tool_dir_option
@format_option
@device_options
def devices(choice: DeviceChoice, tool_dir: Path | None, output_format: str) -> None:
    """Show what this machine, a phone or a board can run."""
    with open_station(None, choice, tool_dir) as station:
        states = [station.driver(name) for name in station.driver_names]
        machine = machine_of(station)
    if output_format == "json":
        print_json({"machine": machine, "drivers": states})
        return
    click.echo(f"Machine: {machine}")
    for state in sorted(states, key=lambda state: state.state != "ready"):
        detail = state.reason or f"runs {', '.join(backends_for(state.name)) or 'its plugin'}"
        click.echo(f"{state.name:<12}{state.state:<15}{detail}")
        for found in state.devices:
            click.echo(f"  --device={found.uri.removesuffix('://')}  {found.name}")


@click.command()
@click.argument("module", metavar="FILE.vmfb", type=PATH)
@click.option("--device", "uri", metavar="URI", help="As for IREE's tools. [default: the module's]")
@tool_dir_option
@device_options
def doctor(choice: DeviceChoice, module: Path, uri: str | None, tool_dir: Path | None) -> None:
    """Say why a module does not load here, and what to do. Any vmfb will do."""
    with open_station(None, choice, tool_dir) as station:
        click.echo(examine(module, uri, station))
