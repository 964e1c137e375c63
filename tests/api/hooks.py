"""What counts as a server error, and what keeps the world running while schemathesis tries every route."""

from urllib.parse import parse_qs, urljoin, urlsplit

import requests
import schemathesis

RUNS_LUA = {"/v1/actors/{ref}/call/{name}", "/v1/actors/{ref}/eval"}
PAUSES = {"/v1/world/pause", "/v1/world/step"}
TIMEOUT_DEFAULT_SECONDS = 5


@schemathesis.check
def no_server_error(context, response, case):
    """Any 5xx fails, but for the two that the request itself has asked for."""
    if response.status_code < 500:
        return
    answer = (response.status_code, response.json()["error"]["code"])
    timeouts = parse_qs(urlsplit(response.request.url).query).get("timeout", [])
    is_scripts_error = answer == (500, "failed") and case.path in RUNS_LUA
    was_hurried = answer == (504, "timeout") and any(float(timeout) < TIMEOUT_DEFAULT_SECONDS for timeout in timeouts)
    if not (is_scripts_error or was_hurried):
        raise AssertionError(f"server error: {answer}")


@schemathesis.hook
def after_call(context, case, response):
    """A paused world answers no call, so every later one would wait for its whole timeout."""
    if case.path in PAUSES and response.status_code in (200, 504):
        requests.post(urljoin(response.request.url, "/v1/world/resume"), timeout=60).raise_for_status()
