"""The options that the user gave, kept so that a report can say how to measure a case again."""

import click
from click.core import ParameterSource

from iree_bench.urls import redact

# These choose cases or name outputs. They do not change how one case is measured.
_LEFT_OUT = {
    *("--filter", "--shard", "--resume", "--commit", "--base-commit", "--clean"),
    *("--output", "--json", "--markdown", "--html", "--junit"),
    *("--traced-tool-dir", "--capture-tarball", "--trace-capture-tool"),
}


def given_options() -> tuple[str, ...]:
    """Those of the running command, each as one word: --name or --name=value."""
    context, words = click.get_current_context(), []
    for option in context.command.params:
        flag, name = next((o for o in option.opts if o.startswith("--")), ""), option.name or ""
        is_given = context.get_parameter_source(name) == ParameterSource.COMMANDLINE
        if not flag or flag in _LEFT_OUT or not is_given:
            continue
        for value in context.params[name] if option.multiple else [context.params[name]]:
            # A board's user name is needed to reach it. That of any other URL can be a token.
            is_plain = flag == "--on" and ":" not in value.partition("//")[2].rpartition("@")[0]
            text = value if is_plain else redact(str(value))
            words.append(flag if value is True else f"{flag}={text}")
    return tuple(words)
