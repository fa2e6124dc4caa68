"""The safe recipe that an audit's report gives for a contender: a script to paste.

A *contender* is a framework, and its *adapter* is the harness's plugin for it. The adapter's cosine
is *safe* if it is right for rows of any length, which a framework's built-in cosine may not be. A
*worker* is the process in which the adapter runs.

The script imports the contender's adapter and names its methods, so it runs the very code that the
audit tried. The methods' source follows as a comment, for a reader who wants to see or copy it.
"""

from contextlib import suppress
from textwrap import indent

from harness.commands.audit.subject import has_cosine
from harness.planning.contenders import ContenderSpec
from harness.run.worker_handle import Worker
from harness.wire.errors import Failure
from harness.wire.messages import AdapterClass, LocateAdapter, ReadSource
from harness.wire.paths import without_home
from harness.wire.tasks import MethodTask

# The script's opening line, for an adapter that has a cosine and for one that has only a search.
ALL_PAIRS = "cosine(x) gives the cosine of every pair of the rows of x."
SEARCH = "cosine_topk(queries, cosine_index(rows), k) gives the k nearest rows and their cosines."

SCRIPT = """\
# {usage}
# It takes and returns the framework's arrays: adapter.to_device and adapter.to_host convert them.
from frameworks import Settings  # installed with the harness, and needs only NumPy
{make_adapter}
# These leave the framework's own settings as you have them.
adapter.settings = Settings({device!r}, threads={threads}, precision="default", borrowed=True)
{set_up}
{functions}

# The code that this runs:
#
{source}"""

# FROM_MODULE and FROM_FILE are the two ways to fill in SCRIPT's {make_adapter}.
FROM_MODULE = """\
from {module} import {name}

adapter = {name}()"""

# Not an import: the file may be named like its framework, or have a hyphen in its name.
FROM_FILE = """\
import os, runpy, sys

file = os.path.expanduser({path!r})  # as the audit was given it
sys.path.append(os.path.dirname(file))
adapter = runpy.run_path(file)[{name!r}]()"""

# This goes before the set-up of an adapter that needs environment variables.
SET_VARIABLES = """\
import os
os.environ.update({name: str(v) for name, v in adapter.environment(adapter.settings).items()})
"""


def safe_recipe(worker: Worker) -> str | None:
    """Return the script for the worker's adapter.

    None means that the adapter has no cosine, or says that its cosine is not right at every scale,
    or that the worker failed.
    """
    if worker.description and not worker.description.any_scale:
        return None
    if has_cosine(worker):
        usage, methods = ALL_PAIRS, ["cosine"]
    else:
        usage, methods = SEARCH, ["cosine_index", "cosine_topk"]
    with suppress(Failure):
        sources = [worker.request(ReadSource(MethodTask(method))) for method in methods]
        if code := "\n".join(source for source in sources if source):
            return _script(worker, usage, methods, code)
    return None


def _script(worker: Worker, usage: str, methods: list[str], source: str) -> str:
    """Fill in SCRIPT. `usage` is its opening line, and `source` is the text of the `methods`."""
    adapter_class = worker.request(LocateAdapter())
    set_up = "adapter.setup(adapter.settings)"
    if worker.description and worker.description.environment:
        set_up = SET_VARIABLES + set_up
    return SCRIPT.format(
        usage=usage,
        make_adapter=_code_to_make_adapter(worker.key.spec, adapter_class),
        device=worker.key.device,
        threads=worker.key.threads,
        set_up=set_up,
        functions="\n".join(f"{name} = adapter.{name}" for name in methods),
        source=indent(source, "# ", predicate=lambda line: True),  # blank lines get a # too
    )


def _code_to_make_adapter(spec: ContenderSpec, adapter_class: AdapterClass) -> str:
    if spec.is_file:
        # The path as it was typed, since results must not reveal the user's other folders.
        return FROM_FILE.format(path=without_home(spec.adapter), name=adapter_class.name)
    return FROM_MODULE.format(module=adapter_class.module, name=adapter_class.name)
