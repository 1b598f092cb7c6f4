"""PyTorch's jobs. Each result is compared with the CPU's."""

import copy
import os

import torch
from whycuda_probe.jobs import OPTIONAL, REQUIRED, OnCpu, Unavailable, expect


def need_gpu():
    if not torch.cuda.is_available():
        torch.cuda.init()  # raises the reason
        raise OnCpu("torch.cuda.is_available() is False")


def same(on_gpu, on_cpu):
    expect(on_gpu.float().cpu().flatten().tolist(), on_cpu.flatten().tolist())


def product():
    need_gpu()
    torch.manual_seed(0)
    matrix = torch.rand(32, 32)
    same((matrix.cuda() + 1).mm(matrix.cuda()), (matrix + 1).mm(matrix))


def train(layer, inputs, output_of=lambda output: output):
    results = []
    for place in ("cuda", "cpu"):
        moved = copy.deepcopy(layer).to(place)
        output = output_of(moved(inputs.to(place)))
        output.pow(2).mean().backward()
        results.append(torch.cat([output.flatten(), next(moved.parameters()).grad.flatten()]))
    same(*results)


def convolution():
    """Train a layer with three input channels, which fewer of cuDNN's engines can serve."""
    layers = torch.nn.Conv2d(3, 16, 3), torch.nn.BatchNorm2d(16)
    train(torch.nn.Sequential(*layers), torch.rand(8, 3, 32, 32))


def recurrence():
    train(torch.nn.LSTM(8, 8), torch.rand(3, 2, 8), lambda output: output[0])


def linear_algebra():
    matrix = torch.rand(8, 8) + 8 * torch.eye(8)
    same(matrix.cuda().inverse(), matrix.inverse())


def nccl():
    group = torch.distributed
    if not (group.is_available() and hasattr(group, "HashStore") and group.is_nccl_available()):
        raise Unavailable("this build cannot start NCCL in one process")
    group.init_process_group("nccl", store=group.HashStore(), rank=0, world_size=1)
    values = torch.arange(4.0).cuda()
    group.all_reduce(values)
    same(values, torch.arange(4.0))
    group.destroy_process_group()


def compilation():
    if not hasattr(torch, "compile") or torch.cuda.get_device_capability()[0] < 7:
        raise Unavailable("it needs PyTorch 2 and a GPU of capability 7.0")
    if os.name == "nt":
        try:
            __import__("triton")
        except ImportError:
            raise Unavailable("it needs Triton, which PyTorch does not bring on Windows")

    def wave(values):
        return values.sin() * 2 + 1

    try:
        compiled = torch.compile(wave)
    except RuntimeError as refusal:
        raise Unavailable(str(refusal))  # each release supports only some Pythons
    values = torch.rand(64)
    same(compiled(values.cuda()), wave(values))


def compiler_start():
    """Run what `torch.compile` takes from Triton before it compiles. That needs no GPU."""
    try:
        __import__("torch._inductor.compile_fx")
    except RuntimeError as refusal:
        raise Unavailable(str(refusal))  # each release supports only some Pythons
    torch._inductor.codecache.CacheBase.get_system()


NEEDED_LATER = {"triton": ("the start of `torch.compile`", compiler_start)}
JOBS = [
    ("a matrix product", REQUIRED, product),
    ("a convolution", REQUIRED, convolution),
    ("an LSTM", OPTIONAL, recurrence),
    ("a matrix inverse", OPTIONAL, linear_algebra),
    ("NCCL's start-up", OPTIONAL, nccl),
    ("`torch.compile`", OPTIONAL, compilation),
]
