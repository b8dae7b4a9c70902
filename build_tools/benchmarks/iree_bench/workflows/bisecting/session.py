"""A whole bisection: from what the user asked for to what was found."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from iree_bench import files
from iree_bench.devices.connect import DeviceChoice, connect
from iree_bench.devices.station import Station
from iree_bench.errors import InputError
from iree_bench.results.intervals import SUITE_ERROR_RATE
from iree_bench.run.provenance import runtime_for
from iree_bench.suite.plan import PLAN_FILE, read_plan
from iree_bench.text import count
from iree_bench.timing.admission import DEFAULT_TIMEOUT_S
from iree_bench.timing.metrics import METRICS
from iree_bench.toolchain.runtime import Runtime
from iree_bench.tree.manifest import MANIFEST_FILE, TREE_FOLDER
from iree_bench.tree.reader import matching_ids
from iree_bench.urls import scheme_of
from iree_bench.workflows.arguments import check_exists
from iree_bench.workflows.bisecting.bisection import STATUS, Bisection
from iree_bench.workflows.bisecting.builds import Builds, NotConfiguredError
from iree_bench.workflows.bisecting.context import BisectContext, reason_for
from iree_bench.workflows.bisecting.entrants import Admissions
from iree_bench.workflows.bisecting.findings import (
    Findings,
    findings_of,
    nothing_usable,
    search_case,
)
from iree_bench.workflows.bisecting.histories import (
    Releases,
    RevisionHistory,
    SuiteCommits,
    ToolCommits,
    UnusableError,
    Workspace,
)
from iree_bench.workflows.bisecting.journal import Journal
from iree_bench.workflows.bisecting.probe import Measuring, Probe
from iree_bench.workflows.bisecting.search import Revisions
from iree_bench.workflows.bisecting.status import StatusSearch
from iree_bench.workflows.definitions import cache_for
from iree_bench.workflows.model_project import for_device
from iree_bench.workflows.model_suite import ModelSuite
from iree_bench.workflows.progress import Say, to_stderr


@dataclass(frozen=True, kw_only=True)
class BisectOptions:
    releases: str = ""
    commits: str = ""
    build_command: str = ""
    repository: Path | None = None
    metric: str = "latency"
    threshold: float | None = None
    budget_s: float | None = None
    timeout_s: float = DEFAULT_TIMEOUT_S
    pattern: str | None = None
    definitions: Sequence[str] = ()
    device: DeviceChoice = field(default_factory=DeviceChoice)
    tool_dir: Path | None = None

    def check(self) -> None:
        if bool(self.releases) == bool(self.commits):
            raise InputError("Give either --releases A..B or --commits A..B.")
        if self.build_command and not self.commits:
            raise InputError("--build-command builds the tools of a commit. Use it with --commits.")
        if self.repository and not self.build_command:
            raise InputError("--repository is IREE's. Say how to build it with --build-command.")
        if self.metric not in (*METRICS, STATUS):
            raise InputError(f'"{self.metric}" is no metric. Use {", ".join(METRICS)} or {STATUS}.')
        if self.metric == STATUS and (self.threshold is not None or self.budget_s):
            raise InputError(
                "--metric status measures nothing. Leave out --threshold and --budget."
            )

    @property
    def smallest_step(self) -> float:
        if self.threshold is not None:
            return self.threshold
        return METRICS[self.metric].threshold if self.metric in METRICS else 0.0


def subject_at(location: str, model: Mapping[str, Any]) -> ModelSuite | Path:
    """A model, with the keywords in `model`; or a project's folder."""
    path = Path(location)
    check_exists(location, "Give a model, or the folder of a CMake project.")
    if (project := path.parent if path.name == "CMakeLists.txt" else path).is_dir():
        if not (project / "CMakeLists.txt").is_file():
            raise InputError(_why_no_project(project))
        return project.resolve()
    return ModelSuite(location, **model, baselines=False).located()


def bisect(subject: ModelSuite | Path, options: BisectOptions, say: Say = to_stderr) -> Bisection:
    """After an interrupt or an error, the same call goes on where this one ended."""
    options.check()
    history, cache = _history_of(subject, options, say), cache_for(options.definitions)
    if isinstance(subject, ModelSuite):
        subject = for_device(subject, options.device, options.tool_dir)
    ends = history.revisions[0].name, history.revisions[-1].name
    asked = dataclasses.replace(options, releases="", commits="")
    with cache.working_folder("bisect", (subject, ends, asked)) as folder:
        workspace = Workspace(folder, cache, say)
        files.remove(workspace.scratch)
        try:
            found = _bisect_in(workspace, subject, history, options)
        finally:
            files.remove(workspace.scratch)
        files.remove(workspace.progress)
    cache.keep_within_limit()
    return found


def _bisect_in(
    workspace: Workspace,
    subject: ModelSuite | Path,
    history: RevisionHistory,
    options: BisectOptions,
) -> Bisection:
    builds = Builds(subject, history, options.definitions, workspace)
    with connect(options.device, runtime_for(None, options.tool_dir)) as device:
        station_at = functools.cache(lambda folder: Station(device, Runtime(folder)))
        case_ids, findings = _choose_cases(builds, history, options.pattern, workspace)
        context = BisectContext(
            history.revisions,
            history.changes_suite,
            builds,
            lambda tree: station_at(runtime_for(tree, options.tool_dir).folder),
            workspace,
        )
        search = _search_for(context, options, len(case_ids))
        for number, case_id in enumerate(case_ids, 1):
            workspace.say(f"[{number}/{len(case_ids)}] {case_id}")
            findings.append(search(case_id))
    return Bisection(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        metric=options.metric,
        threshold=options.smallest_step,
        machine=device.machine,
        steps=[step for each in findings for step in each.steps],
        skipped=[skipped for each in findings for skipped in each.skipped],
        cases=[each.case for each in findings],
        revisions=history.revisions,
    )


def _search_for(
    context: BisectContext, options: BisectOptions, cases: int
) -> Callable[[str], Findings]:
    if options.metric == STATUS:
        return lambda case: StatusSearch(case, context, options.timeout_s).run()
    journal, metric = Journal(context.workspace.progress / "journal.json"), METRICS[options.metric]
    if len(journal):
        kept = count(len(journal), "measurement")
        context.workspace.say(f"Resuming, with {kept} from the last run")
    setting = Measuring(
        Admissions(metric, options.timeout_s),
        journal,
        metric,
        options.smallest_step,
        SUITE_ERROR_RATE / max(1, cases),
        options.budget_s,
    )
    return lambda case: search_case(Probe(case, context, setting))


def _choose_cases(
    builds: Builds, history: RevisionHistory, pattern: str | None, workspace: Workspace
) -> tuple[list[str], list[Findings]]:
    """The cases of the newest revision that can be configured; or why there is none."""
    ids: list[str] = []
    reasons: dict[int, str] = {}

    def declares_cases(position: int) -> bool:
        try:
            ids.extend(builds.case_ids(position))
        except UnusableError as error:
            reason = reason_for(error, workspace)
            # The same complaint with other tools is about the suite, and no revision will do.
            is_about_the_suite = isinstance(error, NotConfiguredError) and not history.changes_suite
            if is_about_the_suite and reason in reasons.values():
                raise InputError(str(error)) from error
            reasons[position] = reason
            workspace.say(f"Passing over {history.revisions[position].label}. {reasons[position]}")
        return position not in reasons

    if Revisions(len(history.revisions), declares_cases).any_usable() is not None:
        return matching_ids(ids, pattern), []
    case = nothing_usable("", reasons, history.revisions)
    return [], [findings_of(case, [], reasons, history.revisions)]


def _history_of(subject: ModelSuite | Path, options: BisectOptions, say: Say) -> RevisionHistory:
    if options.releases:
        return Releases(options.releases, say)
    if options.build_command:
        return ToolCommits(options.commits, options.repository or Path(), options.build_command)
    if isinstance(subject, Path):
        return SuiteCommits(options.commits, subject, options.definitions)
    if scheme_of(subject.source):
        raise InputError(
            "A model from a URL has no commits. To go over IREE's, add --repository and "
            "--build-command; or use --releases."
        )
    model = Path(subject.source)
    return SuiteCommits(options.commits, model.parent.resolve() / model.name, options.definitions)


def _why_no_project(folder: Path) -> str:
    remedy = "Give the folder of its CMakeLists.txt, or a model."
    if (folder / PLAN_FILE).exists():
        source = Path(read_plan(folder).source_dir)
        remedy = f"Give its project: {source}" if source.is_dir() else remedy
    elif not any((each / MANIFEST_FILE).exists() for each in (folder, folder / TREE_FOLDER)):
        return f"{folder} has no CMakeLists.txt. Give the folder of a CMake project, or a model."
    return (
        f"{folder} is a built tree without its sources, and each revision is built anew. {remedy}"
    )
