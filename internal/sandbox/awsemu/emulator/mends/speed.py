"""Takes the cost out of what moto does for every call. No answer changes."""

from functools import cache, lru_cache
from typing import Any

from moto.core import responses, utils
from moto.core.parsers import QueryParser
from moto.moto_server import werkzeug_app
from moto.moto_server.werkzeug_app import DomainDispatcherApplication as Dispatcher

from emulator.patch import Method, around, define


@cache
def method_names(owner: type) -> frozenset[str]:
    return frozenset(utils.method_names_from_class(owner))


define(responses, "method_names_from_class", method_names)
define(responses, "camelcase_to_underscores", lru_cache(1000)(utils.camelcase_to_underscores))
define(Dispatcher, "get_backend_for_host", cache(Dispatcher.get_backend_for_host))
define(werkzeug_app, "DISABLE_GLOBAL_CORS", value=True)


class Form(dict[str, str]):
    """A request's parameters, with their names in one string that is quick to search."""

    def __init__(self, parameters: Any) -> None:
        super().__init__(parameters.items())
        self.names = "".join(f"\n{name}" for name in self)


@around(QueryParser, "_do_parse")
def parse_from_form(original: Method, parser: Any, request: Any, shape: Any) -> Any:
    return original(parser, {**request, "query_params": Form(request["query_params"])}, shape)


def is_absent(_: Any, form: Form, prefix: str) -> bool:
    return prefix != "" and f"\n{prefix}" not in form.names


define(QueryParser, "_gonna_recurse", is_absent)
