"""NVIDIA's files, from a toolkit or from the wheels that PyTorch brings, and NVRTC among them."""

import ctypes
import functools
import os
import sys
from pathlib import Path


def folders(kind):
    """Those of the kind "include" or "lib"."""
    wheels = [path for folder in sys.path for path in Path(folder, "nvidia").glob(f"*/{kind}")]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    return [toolkit / kind, toolkit / f"{kind}64", toolkit / f"{kind}64" / "stubs", *wheels]


def find(pattern, kind="lib"):
    found = [path for folder in folders(kind) for path in sorted(folder.glob(pattern))]
    assert found, f"{pattern} is neither in $CUDA_HOME nor in NVIDIA's wheels"
    return found[0]


@functools.cache
def library():
    ctypes.CDLL(find("libnvrtc-builtins.so.*"))
    return ctypes.CDLL(find("libnvrtc.so.*"))


def compile_for(source, architecture):
    """Returns the log. The options are the engine's."""
    nvrtc, program, size = library(), ctypes.c_void_p(), ctypes.c_size_t()
    options = [f"--gpu-architecture={architecture}", "--fmad=false", "--ptxas-options=-v", "-w"]
    options.append("--no-cache")
    texts = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    assert (
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"k.cu", 0, None, None)
        == 0
    )
    status = nvrtc.nvrtcCompileProgram(program, len(options), texts)
    nvrtc.nvrtcGetProgramLogSize(program, ctypes.byref(size))
    log = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    assert status == 0, log.value.decode()
    return log.value.decode()
