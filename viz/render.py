"""Running Graphviz. A layout ignores Ctrl-C, so it runs in a child process that can be stopped."""

import json
import subprocess
import sys

TIME_LIMIT = 30.0  # seconds
_PROGRAM = """
import json, sys, pygraphviz
for source in json.load(sys.stdin):
    print(pygraphviz.AGraph(string=source).draw(format=sys.argv[1], prog="dot", args=sys.argv[2]).hex())
"""
_INSTALL = """Rendering needs pygraphviz and a few system libraries, and they could not be loaded:
    {}
Install the package with `pip install "pygraphviz>=2"`, and on Linux its libraries with one of:
    apt install libglib2.0-0 libexpat1 libx11-6 libxext6 libxrender1 fonts-dejavu-core
    dnf install glib2 expat libX11 libXext libXrender dejavu-sans-fonts
Saving as .dot and viz.explain work without them."""


def render(sources: list[str], kind: str) -> list[bytes]:
    """Each DOT source laid out and drawn as "svg", "png" or "pdf"."""
    # -P keeps the user's own files, such as a graphviz.py, from being imported in place of a library.
    command = [sys.executable, "-P", "-c", _PROGRAM, kind, "-Gdpi=120" if kind == "png" else ""]
    try:
        child = subprocess.run(
            command, input=json.dumps(sources).encode(), capture_output=True, timeout=TIME_LIMIT
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError(
            f"Graphviz did not finish the layout in {TIME_LIMIT:g} seconds. Draw an earlier result or use "
            'mode="forward" for a smaller picture, or read the derivation with viz.explain.'
        ) from None
    if child.returncode:
        complaint = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        if complaint.startswith(("ImportError", "ModuleNotFoundError")):
            raise ImportError(_INSTALL.format(complaint))
        raise RuntimeError(
            f"Graphviz could not draw this graph (exit status {child.returncode}). {complaint}"
        )
    return [bytes.fromhex(line.decode()) for line in child.stdout.split()]
