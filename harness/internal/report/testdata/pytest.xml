<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="2" skipped="2" tests="6" time="0.043" timestamp="2026-12-25T10:18:17.191141+00:00" hostname="localhost"><testcase classname="test_jobs" name="test_trains[1]" time="0.001" /><testcase classname="test_jobs" name="test_trains[2]" time="0.001"><failure message="assert 2 == 1">workers = 2

    @pytest.mark.parametrize("workers", [1, 2])
    def test_trains(workers):
&gt;       assert workers == 1
E       assert 2 == 1

test_jobs.py:10: AssertionError</failure></testcase><testcase classname="test_jobs" name="test_gpu" time="0.000"><skipped type="pytest.skip" message="needs a GPU">/src/test_jobs.py:12: needs a GPU</skipped></testcase><testcase classname="test_jobs" name="test_elastic" time="0.001"><skipped type="pytest.xfail" message="not implemented" /></testcase><testcase classname="test_jobs" name="test_cleanup" time="0.000"><failure message="AssertionError: assert 'Running' == 'Succeeded'&#10;  &#10;  - Succeeded&#10;  + Running">leaky = None

    def test_cleanup(leaky):
&gt;       assert "Running" == "Succeeded"
E       AssertionError: assert 'Running' == 'Succeeded'
E         
E         - Succeeded
E         + Running

test_jobs.py:21: AssertionError</failure></testcase><testcase classname="test_jobs" name="test_cleanup" time="0.000"><error message="failed on teardown with &quot;RuntimeError: namespace was not deleted&quot;">@pytest.fixture
    def leaky():
        yield
&gt;       raise RuntimeError("namespace was not deleted")
E       RuntimeError: namespace was not deleted

test_jobs.py:6: RuntimeError</error></testcase></testsuite></testsuites>