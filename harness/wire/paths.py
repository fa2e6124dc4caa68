"""Functions that keep the names of the user's folders out of results, which get forwarded."""

import os
import re

INSTALLED = {"site-packages", "dist-packages"}
"""The names of the folders that hold installed packages."""
# Matches the folders of an absolute path. The path must start a word, so that a URL or a cell's id
# is not taken for one.
FOLDERS = re.compile(
    r"""(?<![^\s'"(=\[,])"""  # at the start, or after a space, a quote or one of ( = [ ,
    r"(?:~|[A-Za-z]:)?[/\\]+"  # the root, perhaps after ~ or a drive letter
    r"""(?:[^\s'"/\\][^'"/\\:,]*(?<!\s)[/\\]+)+"""  # folders, which may have spaces inside
    r"(?=[^\s/\\])"  # followed by the path's last part, which is not matched
)


def without_home(text: str) -> str:
    """Return the text with ~ for the home folder, wherever a path starts with that."""
    home = os.path.expanduser("~").rstrip("/\\")
    if len(home) < 3:  # in a container the home folder may be /, which starts every path
        return text
    pattern = re.escape(home)
    if "\\" in home:  # Windows ignores case and takes either slash, and `repr` doubles backslashes
        names = [re.escape(name) for name in re.split(r"[/\\]", home)]
        pattern = "(?i:" + r"[/\\]+".join(names) + ")"
    return re.sub(rf"(?<![\w./\\~-]){pattern}(?![\w.-])", "~", text)


def without_folders(text: str) -> str:
    """Return the text with only the last part of each absolute path."""
    return FOLDERS.sub("…/", without_home(text))
