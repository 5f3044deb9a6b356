"""What the stress tests share: a fresh interpreter, where a crash or a hang fails one test alone."""

import os
import subprocess
import sys
import textwrap

import pytest

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's accounts of memory")
_IMPORTS = """
import gc, os, signal, sys, threading, time, warnings
import numpy as np
import autograd_lite as al
from autograd_lite import nn, viz
"""


def command(code, *args):
    return [sys.executable, "-X", "faulthandler", "-c", _IMPORTS + textwrap.dedent(code), *map(str, args)]


def run(code, *args):
    child = subprocess.run(command(code, *args), capture_output=True, text=True, timeout=100)
    assert child.returncode == 0 and not child.stderr, child.stderr
    return child.stdout
