"""The loop that carries a command's output and signals until it ends."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

assert sys.platform != "win32"

from whycuda.host.processes.running import current_folder
from whycuda.host.processes.starting import await_end
from whycuda.model.results.run import Ending
from whycuda.observe.command.linux.channels import Channel, open_channels
from whycuda.observe.command.linux.child import given_environ, start
from whycuda.observe.command.linux.memory_kills import memory_kills, memory_kills_since
from whycuda.observe.command.linux.process_tree import LinuxProcessTree
from whycuda.observe.command.linux.signals import Signals
from whycuda.observe.command.outcome import (
    ERROR_WORDS,
    GRACE_SECONDS,
    PASSIVE,
    STACK_SIGNAL,
    STOPPED,
    CommandOutcome,
    Interference,
)
from whycuda.observe.command.transcript import Transcript

_MOST_LEFT_OVER = 4 << 20
_PATIENCE_SECONDS = 1.0
_KEY_PAUSE = 0.02
# A status of 128 plus one of these is taken for a shell's word that its child died so.
_RELAYED = ("INT", "ILL", "ABRT", "BUS", "FPE", "KILL", "SEGV", "TERM")


def supervise(command: Sequence[str], interference: Interference = PASSIVE) -> CommandOutcome:
    """Run a command on this process's descriptors and signals. Call it in the main thread."""
    environ, folder, kills_before = given_environ(), current_folder(), memory_kills()
    by_descriptor = open_channels(output_to_stderr=interference.output_to_stderr)
    channels = list(dict.fromkeys(by_descriptor.values()))
    with Signals() as signals:
        try:
            outputs = {number: it.childs_end for number, it in by_descriptor.items()}
            child = start(command, {**environ, **interference.variables}, outputs)
        finally:
            for channel in channels:
                os.close(channel.childs_end)
        signals.note_start()
        relay = _Relay(child, channels, signals)
        hung = relay.follow(interference)
        relay.drain()
    kills = memory_kills_since(kills_before)
    return CommandOutcome(
        tuple(command),
        environ,
        folder,
        STOPPED if hung else ending_of(child.returncode, signals.received, kills),
        relay.transcript,
        relay.tree.members,
        ends_line=2 not in by_descriptor or by_descriptor[2].ends_line,
        write_failure=next((channel.failure for channel in channels if channel.failure), None),
        hung=hung,
    )


class _Relay:
    def __init__(
        self, child: subprocess.Popen[bytes], channels: list[Channel], signals: Signals
    ) -> None:
        self.tree = LinuxProcessTree(child.pid)
        self.transcript = Transcript()
        self._child, self._channels, self._signals = child, channels, signals
        self._heard_at = time.monotonic()

    def follow(self, interference: Interference) -> bool:
        """Carry on until the command has ended, and return whether that was for its silence."""
        while self._child.poll() is None:
            if any(it.unsent for it in self._channels):  # it may be waiting for its reader
                self._heard_at = time.monotonic()
            if interference.silence and time.monotonic() > self._heard_at + interference.silence:
                self.tree.send(STACK_SIGNAL)
                interference.before_ending()
                self.tree.send(signal.SIGKILL)
                await_end(self._child, _PATIENCE_SECONDS)
                return True
            if time.monotonic() >= self.tree.next_look:
                self.tree.look()
            pause = self.tree.next_look - time.monotonic()
            for terminal in (it.terminal for it in self._channels if it.open and it.terminal):
                terminal.share_modes()
                if terminal.awaits_keys(self.tree.pids):
                    terminal.pass_keys()
                    pause = min(pause, _KEY_PAUSE)
            is_idle = not self._carry(pause, backlog=0)
            if is_idle and self._signals.follow_into_suspension(self._child.pid):
                self._heard_at = time.monotonic()
        return False

    def drain(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while any(it.open for it in self._channels) and (left := deadline - time.monotonic()) > 0:
            self._carry(left, backlog=_MOST_LEFT_OVER)
        for channel in self._channels:  # what the command wrote is ours to read, however late
            while channel.open and len(channel.unsent) < _MOST_LEFT_OVER and self._take(channel):
                pass
        while any(channel.unsent for channel in self._channels):
            if not self._carry(_PATIENCE_SECONDS, backlog=-1) and self._signals.asked_to_end:
                break  # nobody reads, and without whycuda the job would be over
        for channel in self._channels:
            channel.hand_over()

    def _carry(self, timeout: float, backlog: int) -> bool:
        """Move output and signals, reading while at most `backlog` is unsent. False if idle."""
        sources = {it.source: it for it in self._channels if it.open and len(it.unsent) <= backlog}
        sinks = {it.destination: it for it in self._channels if it.unsent}
        waited_for = [self._signals.descriptor, *sources]
        readable, writable, _ = select.select(waited_for, list(sinks), [], max(timeout, 0))
        for descriptor in readable:
            if descriptor in sources:
                self._take(sources[descriptor])
            else:
                self._answer(self._signals.take())
        for descriptor in writable:
            sinks[descriptor].send()
        return bool(readable or writable)

    def _take(self, channel: Channel) -> bool:
        data = channel.receive()
        if ERROR_WORDS.search(data, 0, 4096):
            self.tree.hurry()
        self.transcript.add(channel.destination, data)
        self._heard_at = time.monotonic()
        return bool(data)

    def _answer(self, numbers: list[int]) -> None:
        if self._child.returncode is not None:
            return
        self._signals.pass_on(numbers, self._child.pid)
        terminals = [it.terminal for it in self._channels if it.open and it.terminal]
        resized = signal.SIGWINCH in numbers or signal.SIGCONT in numbers
        if resized and [terminal for terminal in terminals if terminal.copy_size()]:
            for pid in self.tree.pids:  # they were told before the new size was there
                with suppress(OSError):
                    os.kill(pid, signal.SIGWINCH)


def ending_of(code: int, received: set[int], kills: int | None) -> Ending:
    """Return how a child with this `returncode` ended. `received` are whycuda's own signals."""
    number = -code if code < 0 else code - 128
    name = {it.value: it.name for it in signal.Signals}.get(number, f"signal {number}")
    relayed = code >= 0 and name.removeprefix("SIG") in _RELAYED
    return Ending(
        status=128 + number,
        signal=name if code < 0 or relayed else None,
        relayed=relayed,
        from_outside=number in received,
        memory_kills=kills,
    )
