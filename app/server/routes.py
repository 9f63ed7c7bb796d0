"""The WSGI application. No request names a file: runs, tags and graphs are looked up among those that were read."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any

from werkzeug.exceptions import BadRequest, Forbidden, HTTPException, NotFound
from werkzeug.wrappers import Request, Response

from ..graph import FlowscopeError
from ..viewer.assets import page
from . import charts
from .library import Library

_LARGEST_REQUEST = 1 << 26
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def application(library: Library, interval: float, is_own_name: Callable[[str], bool]) -> Any:
    @Request.application
    def respond(request: Request) -> Response:
        request.max_content_length = _LARGEST_REQUEST
        try:
            # Another site could point a name of its own at this address, and then read the answers.
            if not is_own_name(request.headers.get("Host", "")):
                raise Forbidden("this server does not answer to that host name; see --allow-host")
            found = _route(request, library, interval)
            response = found if isinstance(found, Response) else _json(found)
        except HTTPException as error:
            response = _json({"error": error.description}, error.code or 400)
        except FlowscopeError as error:
            response = _json({"error": str(error)}, 400)
        response.headers.update(_HEADERS)
        return response

    return respond


def _json(value: Any, status: int = 200) -> Response:
    return Response(json.dumps(value, separators=(",", ":")), status, mimetype="application/json")


def _route(request: Request, library: Library, interval: float) -> Any:
    logs, given = library.logs, request.args
    match "GET" if request.method == "HEAD" else request.method, request.path:
        case "GET", "/":
            return Response(page(library.name, "served.js"), mimetype="text/html")
        case "GET", "/api/index":
            state = {"name": library.name, "isLoading": library.is_loading, "interval": interval}
            graphs = [(name, stamp) for name, (stamp, _) in library.graphs().items()]
            return {**state, "graphs": graphs, "logs": logs and charts.listing(logs)}
        case "POST", "/api/graph":
            asked = request.get_json()
            if not isinstance(asked, dict):
                raise BadRequest("expected a JSON object")
            return library.backend(asked.get("graph")).answer(asked)
        case "GET", "/api/scalars" if logs:
            numbers = (
                given.get(*pair, float) for pair in (("smoothing", 0.0), ("first", -math.inf), ("last", math.inf))
            )
            return charts.scalars(logs, given["tag"], given["run"], *numbers)
        case "GET", "/api/histograms" if logs:
            return charts.histograms(logs, given["tag"], given["run"])
        case "GET", "/api/media" if logs:
            place = given.get("index", -1, int), given.get("sample", None, int)
            found = charts.media(logs, given["kind"], given["tag"], given["run"], *place)
            return found if isinstance(found, dict) else Response(found[0], mimetype=found[1])
    raise NotFound("there is nothing at this address")
