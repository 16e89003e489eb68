import subprocess
import sys

# A process of its own, since what matters is which libraries load after the first use.
PROGRAM = """
from rsindep.numerics.blas import one_blas_thread
with one_blas_thread():
    pass

import sklearn.linear_model
from threadpoolctl import threadpool_info, threadpool_limits

def threads():
    return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

threadpool_limits(2)
before = threads()
with one_blas_thread():
    assert threads() <= {1}, threadpool_info()
assert threads() == before

# As from two threads, where the first to start is also the first to finish.
first, second = one_blas_thread(), one_blas_thread()
first.__enter__(), second.__enter__()
first.__exit__(None, None, None)
assert threads() <= {1}
second.__exit__(None, None, None)
assert threads() == before
"""


def test_every_blas_is_held_to_one_thread_and_then_let_go():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
