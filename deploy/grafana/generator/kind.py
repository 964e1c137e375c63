"""The rows of the dashboard for one kind of actor."""

from panels import Rows, graph, number
from promql import increase, quantiles, rate, series

KIND = 'actor="$kind"'


def rows() -> Rows:
    actors, memory, lua = series("actors", KIND), series("lua_memory_bytes", KIND), rate("lua_seconds_total", KIND)
    depths = {"all mailboxes": series("mailbox_depth", KIND), "deepest": series("mailbox_depth_peak", KIND)}
    return {
        "Queue and latency": [
            graph(
                "Queue depth",
                "Messages that wait. Where the two lines meet, one actor has them all.",
                "short",
                depths,
            ).span(12),
            graph(
                "Delivery latency",
                "Real time from a send to the start of its handler.",
                "s",
                quantiles("message_wait_seconds", KIND),
            ).span(12),
            graph(
                "Messages",
                "The backlog's growth is what arrives less what is handled.",
                "cps",
                {
                    "handled": rate("messages_total", KIND),
                    "backlog's growth": f"deriv({series('mailbox_depth', KIND)}[$__rate_interval])",
                },
            ).span(12),
            graph(
                "Handler time",
                "Real time that code ran before it returned, waited or paused.",
                "s",
                quantiles("handler_seconds", KIND),
            ).span(12),
        ],
        "Cost": [
            graph(
                "Time in Lua",
                "As a share of one core. GET /v1/profile names the handlers and the lines.",
                "percentunit",
                {"this kind": lua, "all kinds": f"sum({rate('lua_seconds_total')})"},
            ),
            graph("Steps", "A step is about one loop turn or call.", "cps", {"steps": rate("lua_steps_total", KIND)}),
            graph(
                "Lua memory",
                "A mean that only rises is a script that hoards.",
                "bytes",
                {"total": memory, "mean": f"{memory} / ({actors} > 0)"},
            ),
        ],
        "Population and failures": [
            number(
                "Quarantined",
                "GET /v1/actors?kind= shows which.",
                "short",
                series("actors_quarantined", KIND),
                red_from=1,
            ).height(8),
            graph("Population", "Live actors, the quarantined included.", "short", {"actors": actors}).span(10),
            graph(
                "Failures",
                "GET /v1/errors has their lines.",
                "short",
                {"errors": increase("lua_errors_total", KIND), "restarts": increase("restarts_total", KIND)},
            ).span(10),
        ],
    }
