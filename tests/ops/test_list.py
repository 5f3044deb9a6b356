"""The list in the manual is the engine's table."""

import runpy
from pathlib import Path


def test_the_list_is_up_to_date():
    script = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "list_functions.py"))
    assert script["PAGE"].read_text() == script["page"](), "Run `python docs/list_functions.py`."
