"""An imitation of CuPy and its card: arrays on NumPy, and the kernels' own text through g++.

    PYTHONPATH=tests/gpu/imitation python experiments/sweep.py --device gpu --quick ...

It offers only the functions listed here, each of which CuPy has, and never mixes its arrays with
the host's. It checks arithmetic, addresses and barriers. It says nothing about time on a device.
"""

import ctypes
import platform
import re
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

__version__ = "imitation"
FUNCTIONS = {"arange", "clip", "concatenate", "copyto", "einsum", "maximum", "minimum", "split"}
FUNCTIONS |= {"stack", "tile", "where", "zeros_like"}
METHODS = {"argmax", "astype", "copy", "fill", "max", "ravel", "reshape", "sum", "swapaxes"}
FIELDS = {"dtype", "flags", "itemsize", "ndim", "shape", "size", "strides"}
KEYWORDS = {"axis", "copy", "keepdims", "out"}
OWN_KEYWORDS = {np.copyto: {"where"}}

waits = []  # one entry for each time that the host would wait for the device
launches = []  # the name of each kernel that has run


def _inner(x):
    if isinstance(x, np.ndarray):
        raise TypeError("a host array was mixed with device arrays")
    if isinstance(x, list | tuple):
        return type(x)(map(_inner, x))
    return x._host if isinstance(x, DeviceArray) else x


def _call(function, arguments, options):
    if unknown := set(options) - OWN_KEYWORDS.get(function, KEYWORDS):
        raise TypeError(f"the imitation does not offer the keyword {unknown}")
    result = function(*_inner(arguments), **{key: _inner(x) for key, x in options.items()})
    if isinstance(result, list):
        return [*map(DeviceArray, result)]
    # Like CuPy, a reduction gives an array without axes, not a number.
    return None if result is None else DeviceArray(np.asarray(result))


class DeviceArray(NDArrayOperatorsMixin):
    __cuda_array_interface__ = None

    def __init__(self, array):
        self._host = array

    def __array__(self, *arguments, **options):
        raise TypeError("implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        if method != "__call__" or ufunc is np.vecdot:
            return NotImplemented
        if any(isinstance(x, list | tuple) for x in inputs):
            return NotImplemented
        result = _call(ufunc, inputs, options)
        return options["out"][0] if "out" in options else result

    def __array_function__(self, function, types, arguments, options):
        if function.__name__ not in FUNCTIONS:
            return NotImplemented
        return _call(function, arguments, options)

    def __getattr__(self, name):
        if name in FIELDS:
            return getattr(self._host, name)
        if name in METHODS:
            method = getattr(np.ndarray, name)
            return lambda *arguments, **options: _call(method, (self, *arguments), options)
        raise AttributeError(f"the imitation does not offer {name}")

    @property
    def mT(self):
        return self.swapaxes(-1, -2)

    def __getitem__(self, index):
        if isinstance(index, DeviceArray) and index.dtype == bool:
            waits.append("mask")
        return _call(np.ndarray.__getitem__, (self, index), {})

    def __setitem__(self, index, values):
        _call(np.ndarray.__setitem__, (self, index, values), {})

    def __len__(self):
        return len(self._host)

    def get(self):
        waits.append("get")
        return self._host.copy()

    def __float__(self):
        return float(self.get())

    def __bool__(self):
        return bool(self.get())


def card(capability, shared_kilobytes):
    attributes = {"MaxSharedMemoryPerBlockOptin": 1024 * shared_kilobytes, "ComputeMode": 0}
    found = dict(compute_capability=capability, attributes=attributes, mem_info=(2**33, 2**33))
    found |= dict(pci_bus_id="0000:00:00.0")
    return lambda: SimpleNamespace(**found)


CARDS = {"V100": card("70", 96), "T4": card("75", 64), "A10": card("86", 99)}
CARDS |= {"H100": card("90", 227)}
cuda = SimpleNamespace(Device=CARDS["H100"])
cuda.runtime = SimpleNamespace(getDeviceProperties=lambda _: {"name": b"an imitation of a GPU"})
maximum, minimum, where = np.maximum, np.minimum, np.where


def is_available():
    return True


def get_default_memory_pool():
    return SimpleNamespace(free_all_blocks=lambda: None)


def asarray(x, dtype=None, order="K"):
    if isinstance(x, DeviceArray):
        return DeviceArray(np.asarray(x._host, dtype, order))
    return DeviceArray(np.array(x, dtype, order=order))


def ascontiguousarray(x, dtype=None):
    return _call(np.ascontiguousarray, (x, dtype), {})


def arange(count):
    return DeviceArray(np.arange(count))


def zeros(shape, dtype):
    return DeviceArray(np.zeros(shape, dtype))


def empty(shape, dtype):
    """Full of NaN or -1, so that a number which no kernel has written shows."""
    array = np.empty(shape, dtype)
    array.view(np.uint8).fill(0xFF)
    return DeviceArray(array)


@cache
def library(source):
    names = re.findall(r"__global__ void (\w+)", source)
    text = Path(__file__).with_name("host.h").read_text("utf-8") + source
    text += "".join(f"LAUNCHER({name})\n" for name in names)
    command = ["g++", "-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-fno-gnu-unique"]
    command += ["-fno-strict-aliasing"]
    command += ["-Wl,-Bsymbolic", "-U_FORTIFY_SOURCE"]  # which forbids a jump to another stack
    command += ["-mf16c"] if platform.machine() == "x86_64" else []
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/step.so"
        subprocess.run([*command, "-xc++", "-", "-o", built], input=text.encode(), check=True)
        return ctypes.CDLL(built)


def _as_argument(x):
    if x is None:
        return ctypes.c_void_p()
    if isinstance(x, DeviceArray):
        assert x.flags.c_contiguous
        return ctypes.c_void_p(x._host.ctypes.data)
    return {int: ctypes.c_longlong, float: ctypes.c_double}[type(x)](x)  # as CuPy passes them


class Kernel:
    max_dynamic_shared_size_bytes = 48 * 1024  # unless a program asks for more
    one_at_a_time = threading.Lock()

    def __init__(self, source, name):
        self.name, self.launch = name, getattr(library(source), f"launch_{name}")

    def __call__(self, grid, block, arguments, shared_mem=0):
        most = cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"]
        assert shared_mem <= self.max_dynamic_shared_size_bytes <= most and block[0] <= 1024
        values = [_as_argument(x) for x in arguments]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        launches.append(self.name)
        with self.one_at_a_time:
            self.launch(*grid, *block, shared_mem, pointers)


def RawModule(code, options):
    return SimpleNamespace(get_function=lambda name: Kernel(code, name))
