"""Writing words and commands that the user can paste into this system's shell.

On Windows that is taken to be cmd.exe.
"""

import re
import shlex
import sys


def shell_word(word: str) -> str:
    """Quote a word for the shell. cmd.exe does not understand single quotes."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w./\\:=%-]+", word):
        return word
    # Double each quote, and each backslash that comes before a quote or at the end.
    escaped = re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", word)
    return f'"{escaped}"'


def set_variable(name: str, value: str | None) -> str:
    """Return the command that sets an environment variable, or removes it if `value` is None."""
    if sys.platform == "win32":
        return f'set "{name}={value or ""}"'
    return f"unset {name}" if value is None else f"export {name}={shell_word(value)}"


def for_this_shell(line: str) -> str:
    """Return a line as it is, unless it is an `export NAME=VALUE ...` that this shell lacks."""
    if sys.platform != "win32" or not line.startswith("export "):
        return line
    pairs = [assignment.partition("=") for assignment in line.split()[1:]]
    return "\n".join(set_variable(name, value) for name, _, value in pairs)
