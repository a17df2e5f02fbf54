"""A child process with little memory, in which work that is not bounded fails."""

import gc
import multiprocessing
import resource
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache

from click.testing import CliRunner

from inspector.cli import main
from inspector.limits import MIB

MEMORY_BYTES = 768 * MIB
PROCESSOR_SECONDS = 60


def capped(function, *arguments):
    """Calls a function of an importable module in the child, which all tests share."""
    try:
        return _child().submit(function, *arguments).result()
    except BrokenExecutor:
        _child.cache_clear()
        raise


def mrtr(*arguments):
    """The exit code and the output of a command."""
    return capped(run, [str(each) for each in arguments])


@cache
def _child():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _cap)


def _cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))


def run(arguments):
    gc.collect()
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    return result.exit_code, result.output
