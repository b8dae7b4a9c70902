"""A search's result, for the terminal."""

from iree_bench.report.ratios import describe_ratio
from iree_bench.report.rendering import render
from iree_bench.report.units import format_change, format_interval, format_ms
from iree_bench.text import count, plain, shorten
from iree_bench.workflows.tuning.outcome import Tried, Tuning


def headline(result: Tuning) -> str:
    ratio, interval = result.ratio, result.interval
    gain = describe_ratio(ratio, interval, "plain") if ratio and interval else ""
    is_plain = any(each.fate == "plain" and _is_chosen(each, result) for each in result.tried)
    if result.outcome == "failed":
        return "No build works"
    if result.outcome == "repaired":
        return "It works only with other flags" + (f": {gain}" if gain else "")
    if result.outcome == "unconfirmed":
        if not result.tuned_ms:
            return "Cut short before any build worked"
        best = "plain" if is_plain else gain or format_ms(result.tuned_ms)
        return f"Cut short. The best so far, not confirmed: {best}"
    if result.outcome == "faster":
        return f"Tuned: {gain}"
    if all(each.fate in ("plain", "not tried", "skipped") for each in result.tried):
        return "No candidate was tried"
    is_whole = all(each.fate != "not tried" for each in result.tried)
    return "The defaults are best" + ("" if is_whole else " of what was tried")


def progress_line(tried: Tried) -> str:
    facts = (tried.fate if tried.fate != "plain" else "", format_ms(tried.ms) if tried.ms else "")
    return plain(f"{tried.name}: {', '.join(filter(None, facts))}")


def render_text(result: Tuning) -> str:
    rows = [("Candidate", "Fate", "Time", "Change", "")]
    for each in result.tried:
        change = format_change(each.ratio) if each.ratio and each.fate != "plain" else ""
        time = format_ms(each.ms) if each.ms else ""
        fate = each.fate if each.fate != "plain" else ""
        why = shorten(each.reason, 200)
        if fate == "no gain" and each.interval and not why:
            why = f"The noise allows: {format_interval(each.interval)}."
        rows.append((each.name, fate, time, change, why))
    width = max(len(row[0]) for row in rows)
    table = [f"{n:{width}}  {f:9}  {t:>8}  {c:>7}  {why}".rstrip() for n, f, t, c, why in rows]
    values = {"result": result, "headline": headline(result), "times": final_times(result)}
    return render("tuning.txt.j2", table=table, **values)


def final_times(result: Tuning) -> list[tuple[str, str, str]]:
    """Rows of a label, a time and a remark."""
    times = []
    if result.plain_ms:
        times.append(("Plain", format_ms(result.plain_ms), ""))
    changes = list(result.flags)
    if result.threads != result.tried[0].threads:
        changes.insert(0, count(result.threads, "thread"))
    if result.tuned_ms and changes:
        times.append(("Tuned", format_ms(result.tuned_ms), " ".join(changes)))
    if own := result.baseline:
        text = describe_ratio(own.versus.ratio, own.versus.interval, own.name)
        times.append((own.name, format_ms(own.ms), f"{'Tuned' if changes else 'Plain'}: {text}"))
    return times


def _is_chosen(tried: Tried, result: Tuning) -> bool:
    return (tried.flags, tried.threads) == (result.flags, result.threads)
