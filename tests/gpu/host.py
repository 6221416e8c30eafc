"""CuPy's RawKernel without CuPy: the kernel's own text, compiled for this machine."""

import ctypes
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

COMPILER = "g++"
HEADER = Path(__file__).with_name("host.h").read_text()


@cache
def _library(source):
    names = re.findall(r"__global__ void (\w+)", source)
    text = HEADER + source + "".join(f"LAUNCHER({name})\n" for name in names)
    with tempfile.TemporaryDirectory() as folder:
        command = [COMPILER, "-std=c++17", "-w", "-shared", "-fPIC", "-fvisibility-inlines-hidden"]
        command += ["-fno-gnu-unique", "-xc++", "-", "-o", f"{folder}/kernels.so"]
        subprocess.run(command, input=text, text=True, check=True)
        return ctypes.CDLL(f"{folder}/kernels.so")


def raw_kernel(source, name, options=()):
    def launch(grid, block, arguments):
        kinds = {int: ctypes.c_longlong, float: ctypes.c_double}  # as CuPy passes them
        values = [
            kinds[type(x)](x) if type(x) in kinds else ctypes.c_void_p(x.data.ptr)
            for x in arguments
        ]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        across, down = (*grid, 1)[:2]
        getattr(_library(source), f"launch_{name}")(across, down, *block, pointers)

    return launch
