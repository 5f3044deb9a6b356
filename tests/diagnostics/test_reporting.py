import base64
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from autograd_lite.nn.diagnostics import Split, learning_curve, report, split, tune_threshold
from autograd_lite.nn.diagnostics.markup import render
from autograd_lite.nn.estimators import LinearRegressor, LogisticClassifier
from sklearn.datasets import make_moons, make_regression
from sklearn.svm import SVC

NAME = "<script>\"$x$' 한글"


def test_the_verdict_is_first_and_names_stay_text(tmp_path):
    X, y = make_moons(200, noise=0.3, random_state=0)
    data = split(pd.DataFrame(X, columns=[NAME, "b"]), np.array([NAME, r"$\oops$"])[y])
    path = tmp_path / "report.html"
    made = report(LogisticClassifier(), data, grid={"degree": [1, 3]}, slices=NAME, title=NAME, path=path)
    page = path.read_text("utf-8")
    assert made.results[0].verdict in page.split("</section>")[0].lower()
    assert "<script" not in page and "&lt;script&gt;&quot;$x$&#x27; 한글" in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:src|href)="(.*?)"', page))
    plots = [ElementTree.fromstring(base64.b64decode(x)) for x in re.findall(r'base64,(.*?)"', page)]
    assert any(NAME in text for plot in plots for text in plot.itertext())


def test_the_test_part_changes_nothing_but_its_own_count():
    X, y = make_regression(120, 3, noise=5, random_state=0)
    parts = (X[:60], y[:60]), (X[60:90], y[60:90])
    a, b = (report(LinearRegressor(), Split(*parts, (X[90:], k * y[90:]))) for k in (1, 100))
    assert repr(a) == repr(b)


def test_given_results_are_not_run_again(tmp_path):
    data = split(*make_moons(100, noise=0.3, random_state=0))
    curve = learning_curve(SVC(), data, [20, 60])
    made = report(SVC(), data, curve, tmp_path / "a.html")
    assert [x for x in made.results if isinstance(x, type(curve))] == [curve]
    assert "Confusion matrix" in (tmp_path / "a.html").read_text("utf-8")
    tuned = tune_threshold([0, 1], [0, 1])
    assert report(tuned, curve).results == [curve, tuned]


def test_bad_calls(tmp_path):
    X, y = make_moons(50, random_state=0)
    for items in [(), (SVC(),), (SVC(), X, y)]:
        with pytest.raises(TypeError, match="Write report"):
            report(*items)
    with pytest.raises(FileNotFoundError, match="no folder"):
        report(SVC(), split(X, y), path=tmp_path / "absent" / "a.html")


def test_templates_escape_every_value_once():
    text = '<"&>'
    page = render(t'<p id="{text}">{[t"<b>{text!r}</b>", text]}{0.5:.0%}{"<br>":raw}</p>')
    safe = "&lt;&quot;&amp;&gt;"
    assert page == f'<p id="{safe}"><b>&#x27;{safe}&#x27;</b>{safe}50%<br></p>'
