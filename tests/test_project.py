"""The project as a whole: which way imports run, and that the docs and examples are true."""

import ast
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

# The parts, each with the others that it may import.
MAY_IMPORT = {
    "nn.diagnostics": {"nn.estimators", "nn", ""},
    "nn.estimators": {"nn", ""},
    "nn": {""},
    "viz": {""},
    "compiler": {""},
    "": set(),  # the engine
}


def part_of(module):
    return next(part for part in MAY_IMPORT if not part or f"{module}.".startswith(f"autograd_lite.{part}."))


def imports(path):
    folders = path.relative_to(ROOT).parent.parts
    package = ".".join(folders if folders[0] == "autograd_lite" else ("autograd_lite", *folders))
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((package, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from ((package, f"{base}.{alias.name}") for alias in node.names)


def test_imports_run_one_way():
    sources = [path for folder in ("autograd_lite", "nn", "viz") for path in (ROOT / folder).rglob("*.py")]
    for package in ("autograd_lite", "nn"):  # these name their heavier parts, and load them on first use
        sources.remove(ROOT / package / "__init__.py")
    wrong = [
        f"{path.relative_to(ROOT)} imports {module}"
        for path in sources
        for package, module in imports(path)
        if module.startswith("autograd_lite")
        and part_of(module) not in {part_of(package), *MAY_IMPORT[part_of(package)]}
    ]
    assert len(sources) > 50 and not wrong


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
    assert run([str(script)], tmp_path) or any(tmp_path.iterdir())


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
