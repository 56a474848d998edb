"""Answer the driver's calls, which come and go as lines of JSON. It needs no package."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any


def serve(*functions: Callable[..., Any]) -> None:
    """Run until the input ends. A result that is itself a function is kept, and named instead."""
    # Libraries print too, so the answers get a channel of their own.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    by_name = {function.__name__: function for function in functions}
    for line in sys.stdin:
        name, arguments = json.loads(line)
        result = by_name[name](**arguments)
        if callable(result):
            by_name[key := str(len(by_name))] = result
            result = key
        print(json.dumps(result), file=answers, flush=True)
