"""No fault gives a wrong or partial module, and the next build ends as a clean one does."""

import contextlib
import os
import random
import shlex
import shutil
import signal
import subprocess
import time

import pytest

from iree_bench.steps.cache.entries import Entry, Key, seal
from iree_bench.steps.cache.local import LocalCache
from tests.projects import (
    Project,
    constant_mlir,
    environment,
    execute,
    files_in,
    iree_bench,
    rule,
)
from tests.rigs import require_program, require_success

MODES = " ".join(f"mode{n}" for n in range(50))
SUITES = rule(f"MODULES a.mlir b.mlir TARGET_BACKEND vmvx BENCHMARK_MODES {MODES}")
KILLS_FOR_EACH_SEED = 20


def configured(folder, factor=2, **options):
    project = Project(folder, **options)
    project.write("a.mlir", constant_mlir(factor))
    project.write("b.mlir", constant_mlir(7))
    project.declare(SUITES).configure()
    return project


@pytest.fixture(scope="module")
def clean(tmp_path_factory, shared_cache):
    """The tree of a clean build, by the factor in a.mlir."""
    project, trees = configured(tmp_path_factory.mktemp("clean"), cache=shared_cache), {}
    for factor in (2, 3):
        project.write("a.mlir", constant_mlir(factor))
        shutil.rmtree(project.tree, ignore_errors=True)
        project.build()
        trees[factor] = files_in(project.tree)
    return trees


def start(project, command):
    return subprocess.Popen(
        command,
        env=environment(project.env),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def assert_nothing_partial(project, clean):
    found = {name: data for name, data in files_in(project.tree).items() if ".partial-" not in name}
    for name, content in found.items():
        assert content in [tree.get(name) for tree in clean.values()], name
        if name.endswith("flagfile"):
            assert "Cat/" + content.decode().split()[0].removeprefix("--module=../../") in found


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_kill_at_any_moment(tmp_path, clean, seed):
    """Kills fall in cold builds, in builds from the cache, and in updates of an existing tree."""
    project, generator = configured(tmp_path), random.Random(seed)
    seconds, killed, factor = {}, 0, 2
    while killed < KILLS_FOR_EACH_SEED:
        factor, kind = 5 - factor, generator.choice(["cold", "cached", "update"])
        if kind != "update":
            for folder in (project.tree, project.build_dir / "iree-bench/work"):
                shutil.rmtree(folder, ignore_errors=True)
        if kind == "cold":
            shutil.rmtree(project.cache, ignore_errors=True)
        project.write("a.mlir", constant_mlir(factor))

        # The first build of each kind shows how long one takes. Its first third is start-up.
        started = time.monotonic()
        with start(project, project.step_command()) as process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(seconds[kind] * generator.uniform(0.3, 1) if kind in seconds else 120)
                seconds[kind] = time.monotonic() - started
                continue
            os.killpg(process.pid, signal.SIGKILL)
        killed += 1
        assert_nothing_partial(project, clean)
        project.build()
        assert files_in(project.tree) == clean[factor]


@pytest.mark.parametrize(
    "kilobytes", [60, *(pytest.param(n, marks=pytest.mark.slow) for n in (8, 24, 400))]
)
def test_full_disk(tmp_path, clean, kilobytes):
    """The build directory and the cache are on a real, small file system, which then grows."""
    namespace = [require_program("unshare"), "--user", "--map-root-user", "--mount"]
    require_success([*namespace, "mount", "-t", "tmpfs", "none", tmp_path], "a private mount")
    project = configured(tmp_path)
    disk, build = tmp_path / "build", shlex.join(map(str, project.step_command()))
    script = f"""
        set -e; cd {tmp_path}; mv build saved; mkdir build
        mount -t tmpfs -o size=20m none build; cp -a saved/. build
        used=$(df -k --output=used build | tail -1)
        mount -o remount,size=$((used + {kilobytes}))k build
        if {build}; then exit 1; fi
        cp -a build/benchmark_suites during || true
        mount -o remount,size=20m build
        {build}; cp -a build/benchmark_suites after
    """
    output = execute([*namespace, "sh", "-c", script], env={"IREE_BENCHMARK_CACHE_DIR": disk / "c"})
    assert "Free some space" in output or "disk is full" in output
    assert files_in(tmp_path / "after") == clean[2]
    project.tree = tmp_path / "during"
    assert_nothing_partial(project, clean)


@pytest.mark.parametrize("name", ["module.vmfb", "entry.json", "info.json"])
@pytest.mark.parametrize("damage", ["flip", "truncate", "remove"])
def test_damaged_cache_entry_is_a_miss_and_makes_room(tmp_path, name, damage):
    cache, key, folder = LocalCache(str(tmp_path / "cache"), ""), Key("compile", {}), tmp_path / "e"
    for each in (folder, tmp_path / "target"):
        each.mkdir()
    for file in ("module.vmfb", "info.json"):
        (folder / file).write_bytes(bytes(range(100)))
    cache.put(Entry(folder, seal(folder, key)))
    (victim,) = cache.root.glob(f"entries/*/{name}")
    content = bytearray(victim.read_bytes())
    content[-10] ^= 1
    victim.write_bytes(content if damage == "flip" else content[:20])
    if damage == "remove":
        victim.unlink()
    assert not cache.get(key, tmp_path / "target")
    assert cache.stored_entries() == []


def test_a_build_mends_a_damaged_cache_entry(project):
    project.write("a.mlir", constant_mlir())
    project.make(rule("MODULES a.mlir TARGET_BACKEND vmvx"))
    clean = files_in(project.tree)
    (victim,) = project.cache.glob("entries/compile-*/module.vmfb")
    victim.write_bytes(victim.read_bytes().swapcase())
    for expected in ("1 compiled", "0 compiled"):
        shutil.rmtree(project.tree)
        shutil.rmtree(project.build_dir / "iree-bench/work")
        assert expected in project.build()
        assert files_in(project.tree) == clean


def test_four_builds_on_one_cache_compile_each_module_once(tmp_path, clean):
    projects = [Project(tmp_path / str(n), cache=tmp_path / "cache") for n in range(4)]
    projects[0].use_compiler_wrapper()
    for project in projects:
        project.env = projects[0].env
        project.write("a.mlir", constant_mlir(2))
        project.write("b.mlir", constant_mlir(7))
        project.declare(SUITES).configure()
    processes = [start(project, project.build_command()) for project in projects]
    assert [process.wait(120) for process in processes] == [0] * 4
    assert len(projects[0].take_compiles()) == 2
    assert all(files_in(project.tree) == clean[2] for project in projects)


def test_eviction_during_a_build(tmp_path, clean):
    project = configured(tmp_path)
    cache, evicted = LocalCache(str(project.cache), ""), []
    with start(project, project.build_command()) as process:
        while process.poll() is None:
            evicted += cache.prune(0)
            time.sleep(0.002)
    assert evicted  # The other entry may have come after the loop's last turn.
    assert (process.returncode, len(evicted + cache.prune(0))) == (0, 2)
    assert files_in(project.tree) == clean[2]
    assert "0 compiled" in project.build()


def test_model_edited_during_its_compile(tmp_path, clean):
    project = Project(tmp_path)
    edited, model = project.write("edited", constant_mlir(3)), project.source / "a.mlir"
    project.use_compiler_wrapper(before=f"cat {edited} >{model}")
    project.write("a.mlir", constant_mlir(2))
    project.write("b.mlir", constant_mlir(7))
    project.make(SUITES)
    assert files_in(project.tree) == clean[2]  # What the key was made from, and no mixture.
    project.build()
    assert files_in(project.tree) == clean[3]


def test_compiler_replaced_during_a_build(project):
    project.write("a.mlir", constant_mlir())
    project.use_compiler_wrapper(before='echo "# patched" >>"$0"')
    output = project.make(rule("MODULES a.mlir TARGET_BACKEND vmvx"), status="fails")
    assert "changed during the build" in output
    assert list(project.cache.glob("entries/*")) == []


def test_read_only_cache(tmp_path, clean):
    first = configured(tmp_path / "first")
    first.build()
    project = configured(tmp_path / "second", factor=3, cache=first.cache)
    # A mount, since permissions do not stop root.
    sandbox = [require_program("bwrap"), "--dev-bind", "/", "/", "--ro-bind", *[first.cache] * 2]
    require_success([*sandbox, "true"], "a private mount")
    output = execute([*sandbox, *project.build_command()], env=project.env)
    assert output.count("warning:") == 1
    assert "1 compiled, 1 reused (1 from the local cache)" in output
    assert files_in(project.tree) == clean[3]


def test_cache_keeps_within_its_limit_and_evicts_the_least_recently_used(tmp_path):
    project = configured(tmp_path)
    project.build()
    (size, _) = (
        sum(f.stat().st_size for f in e.iterdir()) for e in project.cache.glob("entries/*")
    )
    assert "2 entries" in iree_bench("cache", env=project.env)

    shutil.rmtree(project.build_dir / "iree-bench/work")
    project.env["IREE_BENCHMARK_CACHE_SIZE"] = str(int(size * 2.6))
    project.write("a.mlir", constant_mlir(3))
    project.build()  # It uses b again, and leaves the old a.
    assert "2 entries" in iree_bench("cache", "stats", project.build_dir, env=project.env)
    shutil.rmtree(project.build_dir / "iree-bench/work")
    assert "0 compiled" in project.build()

    assert "Evicted 2 entries" in iree_bench("cache", "prune", "--max-size=0", env=project.env)
    shutil.rmtree(project.build_dir / "iree-bench/work")
    project.build()
    assert "evicted" in iree_bench("cache", "why", project.build_dir)
