"""The project as a whole: what it loads, and that the docs and examples are true."""

import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PACKAGES = ["", ".nn", ".nn.estimators", ".nn.diagnostics", ".viz"]


def run(arguments, folder):
    settings = {"MPLBACKEND": "agg", "PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | settings,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_engine_loads_only_numpy(tmp_path):
    code = (
        "import sys, numpy; before = set(sys.modules); import autograd_lite as al; al.grad(numpy.sin)(1.0); "
        "print(*{name.partition('.')[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)"
    )
    assert set(run(["-c", code], tmp_path).split()) - {"numpy"} == {"autograd_lite"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, tmp_path):
    text = page.read_text("utf-8")
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / target).exists()
    if blocks := re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        (tmp_path / "page.py").write_text("\n".join(blocks), "utf-8")
        run(["page.py"], tmp_path)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda script: script.name)
def test_an_example_runs(script, tmp_path):
    assert run([str(script), *["--steps", "5"] * (script.stem == "gpt")], tmp_path) or any(tmp_path.iterdir())


@pytest.mark.parametrize("package", PACKAGES)
def test_every_public_name_has_a_docstring(package):
    module = importlib.import_module(f"autograd_lite{package}")
    missing = []
    for name in module.__all__:
        public = getattr(module, name)
        missing += [] if public.__doc__ else [name]
        for member, value in inspect.getmembers(public) if inspect.isclass(public) else ():
            function = value.fget if isinstance(value, property) else value
            is_ours = inspect.isfunction(function) and function.__module__.startswith("autograd_lite")
            if is_ours and not member.startswith("_") and not inspect.getdoc(value):
                missing.append(f"{name}.{member}")
    assert not missing
