"""Makes each pytest test a region, and so a benchmark of `tallyho compare`.

pytest loads this by its entry point. It does nothing unless Tallyho is measuring the process.
"""

import contextlib
import gc
import hashlib
import inspect
import os
import types
from collections.abc import Callable, Iterator

import pytest

from . import region

_NAME_LIMIT = 255


def _region_name(test: str) -> str:
    """A name that is too long ends in a hash of the whole, so that it stays distinct."""
    whole = test.replace("\0", "\\x00").encode(errors="backslashreplace")
    if len(whole) <= _NAME_LIMIT:
        return whole.decode()
    mark = "~" + hashlib.sha256(whole).hexdigest()[:16]
    return whole[:_NAME_LIMIT - len(mark)].decode(errors="ignore") + mark


def _runs_when_called(function: object) -> bool:
    return not (inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function)
                or inspect.isasyncgenfunction(function))


def _wrapped(test: Callable[..., object], marker: region) -> Callable[..., object]:
    """A method stays bound, since that is how pytest finds the test's instance."""
    if inspect.ismethod(test):
        return types.MethodType(marker(test.__func__), test.__self__)
    return marker(test)


class _Regions:
    @pytest.hookimpl(hookwrapper=True, trylast=True)  # type: ignore[misc]
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        marker = region(_region_name(item.nodeid))
        # Otherwise the garbage of earlier tests decides which test pays for a collection.
        if gc.isenabled():
            gc.collect()
        with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
            if isinstance(item, pytest.Function) and _runs_when_called(item.obj):
                patch.setattr(item, "obj", _wrapped(item.obj, marker))
            else:  # a doctest or a coroutine, along with the code that runs it
                stack.enter_context(marker)
            yield


def pytest_configure(config: pytest.Config) -> None:
    if "TALLYHO_REGIONS" in os.environ:
        config.pluginmanager.register(_Regions())
