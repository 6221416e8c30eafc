"""A stand-in for CuPy, backed by NumPy. It rejects what CuPy rejects, and counts calls and waits.

It offers only the functions listed here, each of which CuPy has, and never mixes its arrays
with the host's. Passing on it catches slips. It does not show that anything runs on a GPU.
"""

from types import ModuleType, SimpleNamespace

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tests.gpu import host

FUNCTIONS = {"clip", "concatenate", "empty_like", "flatnonzero", "maximum", "minimum"}
FUNCTIONS |= {"moveaxis", "stack", "where", "zeros_like"}
METHODS = {"argmax", "astype", "copy", "fill", "max", "ravel", "reshape", "sum", "swapaxes"}
METHODS |= {"transpose"}
FIELDS = {"dtype", "flags", "itemsize", "ndim", "shape", "size", "strides"}
KEYWORDS = {"axis", "copy", "keepdims", "order", "out", "shape"}

waits = []  # one entry for each time that the host would wait for the device
calls = []  # and one for each kernel, and for each copy to or from the device


def _inner(x):
    if isinstance(x, np.ndarray):
        raise TypeError("a host array was mixed with device arrays")
    if isinstance(x, list | tuple):
        return type(x)(map(_inner, x))
    return x._host if isinstance(x, DeviceArray) else x


def _is_view(result, arguments):
    arrays = (x for x in arguments if isinstance(x, np.ndarray))
    return result is not None and any(np.may_share_memory(result, x) for x in arrays)


def _call(function, arguments, options):
    if unknown := set(options) - KEYWORDS:
        raise TypeError(f"the double does not offer the keyword {unknown}")
    result = function(*_inner(arguments), **{key: _inner(x) for key, x in options.items()})
    if not _is_view(result, _inner(arguments)) or "out" in options:
        calls.append(function.__name__)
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
        if function is np.flatnonzero:
            waits.append("flatnonzero")
        return _call(function, arguments, options)

    def __getattr__(self, name):
        if name in FIELDS:
            return getattr(self._host, name)
        if name in METHODS:
            method = getattr(np.ndarray, name)
            return lambda *arguments, **options: _call(method, (self, *arguments), options)
        raise AttributeError(f"the double does not offer {name}")

    @property
    def data(self):
        return SimpleNamespace(ptr=self._host.ctypes.data)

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
        calls.append("get")
        return self._host.copy()

    def __float__(self):
        return float(self.get())

    def __bool__(self):
        return bool(self.get())


def _uploaded(array):
    calls.append("asarray")
    return DeviceArray(array)


def _raw_kernel(source, name, options=()):
    launch = host.raw_kernel(source, name, options)
    return lambda *arguments: calls.append(name) or launch(*arguments)


def _no_stream(non_blocking):
    raise RuntimeError("the double cannot record a graph")


def module():
    cupy = ModuleType("cupy")
    cupy.__version__ = "double"
    cupy.is_available = lambda: True
    cupy.cuda = SimpleNamespace(Device=lambda: SimpleNamespace(mem_info=(2**33, 2**33)))
    cupy.cuda.Stream = _no_stream
    cupy.asarray = lambda x: x if isinstance(x, DeviceArray) else _uploaded(np.array(x))
    cupy.arange = lambda count: _call(np.arange, (count,), {})
    cupy.empty = lambda shape, dtype: DeviceArray(np.full(shape, np.nan, dtype))
    cupy.ascontiguousarray = lambda x, dtype: _call(np.ascontiguousarray, (x, dtype), {})
    cupy.RawKernel = _raw_kernel
    cupy.get_default_memory_pool = lambda: SimpleNamespace(free_all_blocks=lambda: None)
    for name in FUNCTIONS:
        setattr(cupy, name, getattr(np, name))  # which hands device arrays back to the class
    return cupy
