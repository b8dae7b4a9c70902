"""A search's result, for the terminal."""

from iree_bench.report.ratios import describe_ratio
from iree_bench.report.rendering import render
from iree_bench.report.units import format_change, format_interval, format_ms
from iree_bench.text import count, plain, shorten
from iree_bench.workflows.tuning.outcome import Tried, Tuning

# Where the noise leaves room for a time this short, the defaults are not known to be best.
_OPEN_RATIO = 0.95


def headline(result: Tuning) -> str:
    ratio, interval = result.ratio, result.interval
    gain = describe_ratio(ratio, interval, "plain") if ratio and interval else ""
    is_plain = any(each.fate == "plain" and _is_chosen(each, result) for each in result.tried)
    fates = {each.fate for each in result.tried}
    is_whole = not (result.needed_budget_s or fates & {"not tried", "timeout"})
    if result.outcome == "failed":
        return "No build works" if is_whole else "No working build was found in the time given"
    if result.outcome == "repaired":
        return "It works only with other flags" + (f": {gain}" if gain else "")
    if result.outcome == "unconfirmed":
        if not result.tuned_ms:
            return "Cut short before any build worked"
        best = "plain" if is_plain else gain or format_ms(result.tuned_ms)
        return f"Cut short. The best so far, not confirmed: {best}"
    if result.outcome == "faster":
        return f"Tuned: {gain}"
    if result.outcome == "untried" or fates <= {"plain", "not tried", "skipped"}:
        return "Nothing was tried: no candidate got timed"
    if not is_whole:
        return "No gain was found in the time given"
    if fates <= {"plain", "skipped", "wrong", "failed"}:
        return "No candidate works, so the defaults stay"
    if any(each.interval and each.interval[0] < _OPEN_RATIO for each in result.tried):
        return "No gain was proved, but the noise may hide one"
    return "The defaults are best"


def progress_line(tried: Tried) -> str:
    facts = (tried.fate if tried.fate != "plain" else "", format_ms(tried.ms) if tried.ms else "")
    return plain(f"{tried.name}: {', '.join(filter(None, facts))}")


def render_text(result: Tuning) -> str:
    rows = [("Candidate", "Affects", "Fate", "Time", "Change", "")]
    for each in result.tried:
        change = format_change(each.ratio) if each.ratio and each.fate != "plain" else ""
        time = format_ms(each.ms) if each.ms else ""
        fate: str = each.fate if each.fate != "plain" else ""
        why = shorten(each.reason, 200)
        if fate == "no gain" and each.interval and not why:
            why = f"The noise allows: {format_interval(each.interval)}."
        share = "" if each.share is None else f"{each.share:.0%}"
        rows.append((each.name, share, fate, time, change, why))
    width, has_shares = max(len(row[0]) for row in rows), any(row[1] for row in rows[1:])
    table = []
    for name, share, fate, time, change, why in rows:
        start = f"{name:{width}}  {share:>7}" if has_shares else f"{name:{width}}"
        table.append(f"{start}  {fate:9}  {time:>8}  {change:>7}  {why}".rstrip())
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
