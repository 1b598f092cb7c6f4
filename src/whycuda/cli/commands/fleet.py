"""`whycuda fleet`."""

import functools
import signal
import sys
from typing import TYPE_CHECKING

import click

from whycuda.actions.own_name import as_started
from whycuda.cli.consent import with_consent
from whycuda.cli.numbers import WholeNumber
from whycuda.cli.options import depth_options, for_option, target_options, what_if_options
from whycuda.cli.output import layout, show
from whycuda.cli.reporting import Form, form_options, rendered
from whycuda.features.fleet.anonymising import for_sharing
from whycuda.features.fleet.merging import Merger
from whycuda.features.fleet.node import FleetLimits, file_for_nodes, node_command, report_of_node
from whycuda.features.fleet.slurm import Slurm
from whycuda.features.fleet.wire import NodeAnswer, encode
from whycuda.model.base import WhycudaError
from whycuda.model.request import Request
from whycuda.model.results.fleet import Fleet
from whycuda.model.what_if import WhatIf
from whycuda.report.fleet import fleet_document, render_fleet

if TYPE_CHECKING:
    from whycuda.features.fleet.ssh import SshNodes

_SECONDS = WholeNumber(1, 86_400)
_NODES_OWN_PATIENCE = 30


# Without `-h`, which click would find inside srun's `-phigh`.
@click.command(
    "fleet", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.option("--slurm", is_flag=True, help="Check this allocation's nodes, or the GPU nodes.")
@click.option("--hosts", metavar="NODESET", help="Check these over SSH: 'gpu[001-128]'.")
@click.argument("srun_options", metavar="[SRUN OPTIONS]", nargs=-1, type=click.UNPROCESSED)
@target_options
@for_option("Only this framework or package.", only=True)
@depth_options
@what_if_options
@click.option(
    "--timeout", type=_SECONDS, metavar="SECONDS", help="For one node's check. Default: 120."
)
@click.option(
    "--queue-wait",
    type=_SECONDS,
    default=60,
    metavar="SECONDS",
    help="To wait for a node. Default: 60.",
)
@click.option(
    "--fanout",
    type=WholeNumber(1, 256),
    default=64,
    metavar="N",
    help="Nodes at once. Default: 64.",
)
@click.option("--ssh-options", metavar="OPTIONS", help="More options for ssh: '-p 2222'.")
@click.option("--whycuda", metavar="COMMAND", help="The shell command for whycuda on the nodes.")
@click.option("--as-node", is_flag=True, hidden=True)
@form_options
def command(
    slurm: bool,
    hosts: str | None,
    srun_options: tuple[str, ...],
    request: Request,
    what_if: WhatIf,
    timeout: int | None,
    queue_wait: int,
    fanout: int,
    ssh_options: str | None,
    whycuda: str | None,
    as_node: bool,
    form: Form,
) -> None:
    """Check many nodes, and show how the odd ones differ.

    With --slurm, other options go to srun: -p gpu -w 'gpu[01-08]' -A lab. The status is 0 if every
    node answered and none has an error, and 1 if not.
    """
    if sys.platform == "win32":
        raise WhycudaError("fleet is for Linux clusters: run it on a login node")
    limits = FleetLimits(timeout or (600 if request.depth == "deep" else 120), queue_wait, fanout)
    if as_node:
        signal.alarm(limits.seconds + _NODES_OWN_PATIENCE)  # ending ssh does not end this process
        click.echo(encode(report_of_node(request, what_if)), nl=False)
        return
    if slurm == (hosts is not None):
        raise WhycudaError("give one of --slurm and --hosts, as in `--hosts 'gpu[01-08]'`")
    if srun_options and not slurm:
        raise WhycudaError(f"{srun_options[0]} is no option of --hosts; srun's go with --slurm")
    on_node = node_command(with_consent(request, tells=True), what_if, limits, whycuda)
    cluster = Slurm(srun_options) if hosts is None else _hosts(hosts, ssh_options)
    fleet = _survey(cluster, on_node, file_for_nodes(whycuda), limits)
    if all(group.state == "refused" for group in fleet.groups):
        raise WhycudaError(f"Slurm refuses the jobs: {fleet.groups[0].why}")
    shown = as_started(fleet)
    text = functools.partial(render_fleet, shown, **layout())
    show(rendered(form, shown, text, lambda: fleet_document(for_sharing(fleet))))
    sys.exit(0 if fleet.is_healthy else 1)


def _hosts(nodeset: str, ssh_options: str | None) -> "SshNodes":
    try:
        from whycuda.features.fleet.ssh import SshNodes
    except ImportError:
        how = "install whycuda with its extra, as 'whycuda[fleet]'"
        raise WhycudaError(f"--hosts needs ClusterShell: {how}") from None
    return SshNodes(nodeset, ssh_options)


def _survey(
    cluster: "Slurm | SshNodes", on_node: list[str], file: bytes, limits: FleetLimits
) -> Fleet:
    """Check the nodes and group them. After Ctrl-C, those that have answered are still reported."""
    merger, total, pending = Merger(), len(cluster.nodes), set(cluster.nodes)

    def take(answer: NodeAnswer) -> None:
        merger.add(answer)
        pending.discard(answer.node)
        _show_progress(total - len(pending), total)

    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    _show_progress(0, total)
    try:
        cluster.ask(on_node, file, limits, take)
    except KeyboardInterrupt:
        show("", err=True)
    for node in pending:
        merger.add(NodeAnswer(node, "interrupted", "whycuda was stopped before it answered"))
    return merger.fleet()


def _show_progress(done: int, total: int) -> None:
    """Show the count of nodes done: in one line on a terminal, and in at most eleven in a log."""
    words = f"whycuda: {done} of {total} nodes done"
    if sys.stderr.isatty():
        click.echo(f"\r{words}" if done < total else f"\r{' ' * len(words)}\r", nl=False, err=True)
    elif done * 10 // total != (done - 1) * 10 // total:
        show(words, err=True)
