"""`iree-bench compare` on two result files."""

import json

import pytest

from tests.projects import iree_bench


def case(name, time, module="m", status="ok"):
    samples = [time * factor for factor in (0.99, 1, 1.01, 1, 1)] if status == "ok" else []
    fingerprint = {"module": module, "flags": "", "inputs": "", "runtime": ""}
    return {"id": name, "status": status, "samples_ms": samples, "fingerprint": fingerprint}


def results(*cases, **fields):
    return {"format": 1, "cases": list(cases), **fields}


@pytest.fixture
def compare(tmp_path):
    def compare(base, new, *options, status=0):
        paths = [tmp_path / name for name in ("base.json", "new.json", "out.json")]
        for path, document in zip(paths, (base, new), strict=False):
            path.write_bytes(
                document if isinstance(document, bytes) else json.dumps(document).encode()
            )
        output = iree_bench("compare", *paths[:2], "--json", paths[2], *options, status=status)
        cases = json.loads(paths[2].read_text())["cases"] if status < 2 else []
        return {case["id"]: case["verdict"] for case in cases}, output

    return compare


def test_each_verdict(compare):
    times = {"regressed": 15, "improved": 5, "inconclusive": 11}
    base = [case(name, 10) for name in [*times, "identical", "removed", "failed"]]
    new = [case(name, time, "other") for name, time in times.items()]
    new += [case("identical", 10.5), case("added", 1), case("failed", 0, status="timeout")]
    verdicts, output = compare(results(*base), results(*new), status=1)
    assert all(name == verdict for name, verdict in verdicts.items())
    assert len(verdicts) == 7
    assert "drift of 10%" in output


@pytest.mark.parametrize(("shift", "verdict"), [(1.001, "regressed"), (1.3, "inconclusive")])
def test_drift_is_read_from_cases_that_did_not_change(compare, shift, verdict):
    base = results(case("x", 10), *(case(f"c{n}", 10) for n in range(6)))
    new = results(case("x", 11.5 * shift, "other"), *(case(f"c{n}", 10 * shift) for n in range(6)))
    assert compare(base, new, status=int(verdict == "regressed"))[0]["x"] == verdict


def test_thresholds_by_case(compare):
    base, new = (results(case("a", t, str(t)), case("b", t, str(t))) for t in (10, 13))
    options = ("--drift=1", "--threshold", "^a=50%", "--threshold", "2")
    assert compare(base, new, *options, status=1)[0] == {"a": "unchanged", "b": "regressed"}
    assert "matches no case" in compare(base, new, "--threshold=c=5", status=2)[1]
    assert "not a percentage" in compare(base, new, "--threshold=nan", status=2)[1]


def test_other_machine_is_named_and_decides_nothing(compare):
    base = results(case("a", 10), machine={"cpu": "Fast"})
    verdicts, output = compare(base, results(case("a", 30, "other"), machine={"cpu": "Slow"}))
    assert verdicts == {"a": "inconclusive"}
    assert "The machines differ (CPU: Fast and Slow)" in output


def test_old_failure_blocks_only_when_nothing_else_works(compare):
    broken = case("a", 0, status="failed")
    assert compare(*[results(broken, case("b", 1))] * 2)[0]["a"] == "inconclusive"
    assert compare(results(broken), results(broken), status=1)[0]["a"] == "failed"


def test_notes_name_other_tools_and_cases_that_the_base_kept_from_being_compared(compare):
    base = results(case("a", 0, status="failed"), case("b", 10), tools={"compiler": "3.8"})
    new = results(case("a", 1), case("b", 13), tools={"compiler": "3.14"})
    verdicts, output = compare(base, new)
    assert verdicts["a"] == "added"
    assert "The compiler differs: 3.8 in the base, and now 3.14." in output
    assert "1 of 2 cases could not be compared" in output
    assert "drift of 30% (the most that an unchanged case moved" in output


def test_old_format_against_ours(compare):
    rows = [
        {"name": "BM_main/real_time", "real_time": t, "time_unit": "ms"} for t in (9.9, 10, 10.1)
    ]
    rows += [{"name": "BM_main/real_time_stddev", "real_time": 0.1, "time_unit": "ms"}]
    info = {
        "model_name": "Net",
        "model_tags": ["fp32", "imagenet"],
        "model_source": "TFLite",
        "bench_mode": ["big-core", "full-inference"],
        "runner": "iree-dylib",
        "device_info": {
            "model": "Pixel-4",
            "cpu_abi": "arm64-v8a",
            "cpu_features": [],
            "gpu_name": "",
        },
    }
    old = {
        "commit": "abc",
        "benchmarks": [{"benchmark_info": info, "context": {}, "results": rows}],
    }
    name = "TFLite/Net-fp32,imagenet/iree-dylib__CPU-ARM64-v8A__big-core,full-inference"
    assert compare(old, results(case(name, 20)), status=1)[0] == {name: "regressed"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows(compare, encoding):
    document = results(case("é", 10))
    saved = (
        json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    )
    assert compare(document, saved)[0] == {"é": "identical"}


@pytest.mark.parametrize(
    ("bad", "expected"),
    [
        (b'{"format": 1, "cases": [', "cut off"),
        (b"", "cut off"),
        ({"name": "package"}, "not a results file"),
        ([1], "not a results file"),
        (results(case("a", 1), format=2), "Upgrade iree-benchmark-suites"),
        (results(case("a", -1)), "not a results file"),
        (results(case("a", 1), case("a", 2)), "twice"),
        (results(case("a", 1), complete=False), "did not finish"),
        (results(case("a", 1, status="skipped")), "no measurement"),
        (results(case("other", 1)), "no case in common"),
    ],
)
def test_bad_input_is_never_a_pass(compare, bad, expected):
    assert expected in compare(results(case("a", 1)), bad, status=2)[1]
