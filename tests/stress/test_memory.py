"""Memory is as small and as flat as promised, and what would not fit is refused before it is allocated."""

import pytest

from tests.stress.running import linux, run

pytestmark = linux
MEASURE = """
        def megabytes(field="VmRSS:"):
            return int(open("/proc/self/status").read().split(field)[1].split()[0]) / 2**10
"""


def test_a_long_chain_takes_under_500_bytes_an_operation():
    run(f"""{MEASURE}
        before = megabytes()
        y = x = al.Value(0.5)
        for _ in range(500_000):
            y = y * 1.0 + x
        y.backward()
        size = (megabytes("VmHWM:") - before) * 2**20 / 1_000_000
        assert x.grad == 500_001 and size < 500, size
        del y  # which must not overflow the C stack
    """)


@pytest.mark.parametrize("wrap", ["", "al.jit"])
def test_ten_thousand_steps_without_the_collector(wrap):
    run(f"""{MEASURE}
        gc.disable()
        model, X, y = nn.Linear(3, 2, rng=0), np.eye(3), np.array([0, 1, 0])
        optimizer = nn.SGD(model.parameters(), lr=0.01)

        def step(X, y):
            optimizer.zero_grad()
            loss = nn.cross_entropy(model(X), y)
            loss.backward()
            optimizer.step()
            return loss

        step = {wrap}(step)
        for i in range(10_500):
            if i == 500:
                before, blocks = megabytes(), sys.getallocatedblocks()
            step(X, y)
        growth = megabytes() - before, sys.getallocatedblocks() - blocks
        assert growth[0] < 0.5 and growth[1] < 5000, growth
    """)


def test_hundreds_of_compiled_functions():
    run(f"""{MEASURE}
        gc.disable()
        for i in range(250):
            if i == 50:
                before = megabytes()
            assert al.jit(lambda x: (x * i).sum())(np.ones(i + 2)) == i * (i + 2)
        assert megabytes() - before < 2, megabytes() - before
    """)


def test_each_limit_is_refused_under_a_memory_cap():
    pytest.importorskip("sklearn")
    run(f"""{MEASURE}
        import pytest, resource
        from autograd_lite.nn import diagnostics as dx
        from autograd_lite.nn.estimators import LinearRegressor, LogisticClassifier, SVMClassifier
        from autograd_lite.viz.formula import evaluate

        def data(rows, columns):
            return np.random.default_rng(0).normal(size=(rows, columns)), np.arange(rows) % 2

        parts, square = dx.split(*data(100, 2), seed=0), np.broadcast_to(np.arange(10_001.0), (10_001,) * 2)
        long = x = al.Value(1.0)
        for _ in range(5000):
            long = long + x
        np.ones((300, 300)) @ np.ones((300, 300))  # BLAS takes its buffers
        cap = int((megabytes("VmSize:") + 300) * 2**20)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        for model in LinearRegressor, LogisticClassifier:
            for degree, shape in (101, (9, 1)), (10**9, (9, 1)), (50, (9, 500)), (5, (40_000, 10)):
                with pytest.raises(ValueError, match="degree"):
                    model(degree=degree).fit(*data(*shape))
        with pytest.raises(ValueError, match="10,000"):
            dx.select(LogisticClassifier(), dict.fromkeys(["lam", "degree"], list(range(1, 10**5))), parts)
        with pytest.raises(ValueError, match="2,000"):
            evaluate("x+" * 10**7 + "x", dict(x=1))
        assert len(viz.draw(long).source) < 100_000 and len(viz.explain(long)) < 500_000
        with pytest.raises(ValueError, match="10,000"):
            SVMClassifier(kernel="linear").fit(square, np.arange(10_001) % 2)
    """)
