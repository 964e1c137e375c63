"""The rows of the dashboard for a whole world."""

from panels import Panel, Rows, by_kind, graph, labels, number, state
from promql import INSTANCE, increase, quantile, quantiles, rate, series, subsystems, top_kinds


def rows() -> Rows:
    return {
        "Queues and latency": queues(),
        "Health": health(),
        "Scripts": scripts(),
        "Subsystems": subsystem_mail(),
        "Store": store(),
        "Gateway and HTTP": gateway(),
        "Outside services": outside_services(),
        "Cluster": cluster(),
        "Standby": standby(),
        "Process": process(),
    }


def queues() -> list[Panel]:
    return [
        by_kind(
            "Queue depth",
            "Messages that wait, summed over the kind. The ten deepest kinds; click a line to open one.",
            "short",
            top_kinds(series("mailbox_depth")),
        ).span(12),
        by_kind(
            "Delivery latency, p99",
            "Real time from a send to the start of its handler. The ten slowest kinds.",
            "s",
            top_kinds(quantile(0.99, "message_wait_seconds")),
        ).span(12),
        by_kind(
            "Deepest mailbox",
            "The deepest single mailbox of the last 30 s, which shows bursts between scrapes.",
            "short",
            top_kinds(series("mailbox_depth_peak")),
        ),
        by_kind("Messages", "Those that reached a handler.", "cps", top_kinds(rate("messages_total"))),
        graph("Dead letters", "Mail that reached no handler.", "cps", {"{{reason}}": rate("dead_letters_total")}),
    ]


def health() -> list[Panel]:
    not_leading = series("standby_role", 'role!="leader"')
    return [
        state(
            "World",
            "Not ready means that it is recovering, stalled or stopping, or cannot write its journal.",
            f"{series('ready')} * (1 + {series('paused')}) or on (instance) 3 * max by (instance) ({not_leading})",
            {"not ready": "red", "running": "green", "paused": "yellow", "standing by": "blue"},
        ),
        number(
            "Speed",
            "Simulated time against real time.",
            "percentunit",
            f"{rate('ticks_total')} * {series('tick_period_seconds')}",
        ),
        number("Actors", "Of all kinds.", "short", f"sum({series('actors')})"),
        number("Quarantined", "Actors that need an operator.", "short", f"sum({series('actors_quarantined')})", 1),
        number("Clients", "Open streams.", "short", f"sum({series('clients')})"),
        number("Uptime", "Since the process started.", "s", f"time() - {series('process_start_time_seconds')}"),
        graph(
            "Tick time",
            "Real time that a tick takes. Past the budget, simulated time slips.",
            "s",
            quantiles("tick_seconds")
            | {
                "budget": series("tick_period_seconds"),
                "parallel passes, mean": f"{rate('parallel_pass_seconds_total')} / {rate('ticks_total')}",
            },
        ),
        graph(
            "Ticks",
            "An overrun is a tick that took longer than its budget. Stalled is 1 while a tick is over 3 s late.",
            "cps",
            {"ticks": rate("ticks_total"), "overruns": rate("tick_overruns_total"), "stalled": series("stalled")},
        ),
        labels(
            "Alerts",
            "Those that are firing. Each has an entry in docs/runbook.md.",
            f'ALERTS{{{INSTANCE}, alertstate="firing"}}',
            ["alertname", "severity", "actor", "reason"],
        ),
    ]


def scripts() -> list[Panel]:
    return [
        by_kind(
            "Time in Lua",
            "As a share of one core. GET /v1/profile names the handlers and the lines.",
            "percentunit",
            top_kinds(rate("lua_seconds_total")),
        ),
        by_kind(
            "Handler time, p99",
            "Real time that code ran before it returned, waited or paused.",
            "s",
            top_kinds(quantile(0.99, "handler_seconds")),
        ),
        by_kind("Errors", "GET /v1/errors has their lines.", "cps", top_kinds(rate("lua_errors_total"))),
        by_kind("Population", "Live actors.", "short", top_kinds(series("actors"))),
        by_kind("Lua memory", "Heaps, summed over the kind.", "bytes", top_kinds(series("lua_memory_bytes"))),
        graph("Reloads", "A refused one changes nothing.", "short", {"{{result}}": increase("reloads_total")}),
        graph(
            "World memory",
            "At limits.world_memory, the actors that grow or flood are refused.",
            "bytes",
            {"used": series("world_memory_bytes"), "limit": series("world_memory_limit_bytes")},
        ).span(12),
        by_kind(
            "Refused memory",
            "Times that limits.world_memory held an actor of the kind back.",
            "cps",
            top_kinds(rate("memory_refusals_total")),
        ).span(12),
        graph(
            "Hibernation",
            "Idle actors are kept in their saved form.",
            "short",
            {
                "hibernating": series("actors_hibernating"),
                "woken a second": rate("wake_seconds_count"),
                "dormant": series("actors_dormant"),
            },
        ).span(6),
        graph("Wake time", "Real time to wake a hibernating actor.", "s", quantiles("wake_seconds")).span(6),
        graph(
            "Step budget",
            "Steps that an actor gains in a tick. It falls while heavy scripts make ticks overrun.",
            "short",
            {"steps": series("step_budget")},
        ).span(6),
        by_kind(
            "Slowed turns",
            "Turns that ran out of steps while the budget was lowered.",
            "cps",
            top_kinds(rate("slowed_turns_total")),
        ).span(6),
    ]


def subsystem_mail() -> list[Panel]:
    contents = {
        "bodies": series("bodies"),
        "walkers": series("walkers"),
        "dynamic bodies": series("dynamic_bodies"),
        "zones": series("zones"),
    }
    return [
        graph(
            "Subsystem queue depth",
            "The most messages that waited in the last 30 s.",
            "short",
            {"{{actor}}": subsystems(series("mailbox_depth_peak"))},
        ),
        graph(
            "Subsystem latency, p99",
            "How long a batch waited. The clock's mail comes from outside, and waits for the next tick.",
            "s",
            {"{{actor}}": subsystems(quantile(0.99, "message_wait_seconds"))},
        ),
        graph(
            "Subsystem time",
            "Time spent on its mail, as a share of one core.",
            "percentunit",
            {"{{actor}}": subsystems(rate("handler_seconds_sum"))},
        ),
        graph("Subsystem messages", "Those handled.", "cps", {"{{actor}}": subsystems(rate("messages_total"))}).span(6),
        graph("Space", "What navigation, physics and zones work on.", "short", contents).span(6),
        graph("Queued events", "Waiting for the next tick.", "short", {"events": series("queued_events")}).span(6),
        graph("Blackboard", "What world.set holds.", "bytes", {"size": series("blackboard_bytes")}).span(6),
        graph(
            "Crowds",
            "Bodies that avoid each other. Walkers that stay held up show a jam.",
            "short",
            {
                "avoiding": series("avoiding_bodies"),
                "steered": series("steered_bodies"),
                "held up": series("held_up_walkers"),
            },
        ).span(24),
        graph(
            "Sight",
            "Watchers are delayed when a tick has no steps left for their looks.",
            "short",
            {"watchers": series("watchers"), "delayed": series("delayed_watchers")},
        ).span(12),
        graph(
            "Resources",
            "What scripts take turns at, and the tasks that queue.",
            "short",
            {"resources": series("resources"), "waiting": series("resource_waiters")},
        ).span(12),
    ]


def store() -> list[Panel]:
    written = series("checkpoint_timestamp_seconds")
    pauses = {"p99": quantile(0.99, "checkpoint_pause_seconds"), "longest": series("checkpoint_longest_pause_seconds")}
    return [
        state(
            "Journal",
            "While it cannot be written, the world is paused.",
            series("storage_failing"),
            {"ok": "green", "failing": "red"},
        ).span(8),
        number("Checkpoint age", "A recovery runs this much again.", "s", f"time() - ({written} > 0)")
        .no_value("none")
        .span(8),
        number("Checkpoint size", "Of the newest.", "bytes", series("checkpoint_bytes")).span(8),
        graph("Journal latency", "One write with its sync.", "s", quantiles("journal_write_seconds")).span(6),
        graph("Journal volume", "Outside inputs.", "Bps", {"written": rate("journal_bytes_total")}).span(6),
        graph("Checkpoints", "By their result.", "short", {"{{result}}": increase("checkpoints_total")}).span(6),
        graph("Checkpoint pause", "How long one held the world still.", "s", pauses).span(6),
    ]


def gateway() -> list[Panel]:
    frames = {"{{direction}}": rate("client_frames_total"), "views merged": rate("client_views_merged_total")}
    connections = {
        "open": series("http_connections"),
        "evicted": increase("http_connections_evicted_total"),
        "refused": increase("http_connections_refused_total"),
    }
    batches = {"batches": rate("backend_batches_total"), "failed ops": rate("backend_failed_ops_total")}
    output = {"unacknowledged": series("backend_output_bytes"), "limit": series("backend_output_limit_bytes")}
    backends = {"known": series("backends"), "unacknowledged items": series("backend_output_items")}
    return [
        graph("Streams", "Open WebSockets.", "short", {"{{role}}": series("clients")}).span(6),
        graph("Frames", "Views merge while a client lags.", "cps", frames).span(6),
        graph("Stream traffic", "Of all clients.", "Bps", {"{{direction}}": rate("client_bytes_total")}).span(6),
        graph("Closes", "Why streams ended.", "cps", {"{{reason}}": rate("client_closes_total")}).span(6),
        graph(
            "HTTP requests",
            "By their status.",
            "reqps",
            {"{{status}}": f"sum by (status) ({rate('http_requests_total')})"},
        ),
        graph("HTTP latency, p99", "By route.", "s", {"{{route}}": quantile(0.99, "http_request_seconds")}),
        graph("HTTP connections", "At server.connections, a new one evicts an idle one.", "short", connections),
        graph("Shown fields", "What body.show holds.", "bytes", {"size": series("shown_bytes")}).span(6),
        graph("Batches", "From game servers.", "cps", batches).span(6),
        graph("Backend output", "At the limit, backend.emit raises.", "bytes", output).span(6),
        graph("Backends", "Output is kept until all that are known acknowledge it.", "short", backends).span(6),
    ]


def outside_services() -> list[Panel]:
    depths = {
        "{{service}} queued": series("service_queue_depth"),
        "{{service}} in flight": series("service_in_flight"),
        "open in the world": series("service_open_requests"),
    }
    errors = {
        "{{service}} {{result}}": rate("service_requests_total", 'result!~"2xx|3xx|cancelled"'),
        "{{service}} retries": rate("service_retries_total"),
    }
    return [
        graph("Waiting requests", "Past a service's queue setting, scripts get busy.", "short", depths),
        graph(
            "Request latency",
            "From a script's request to its outcome, with queueing and retries.",
            "s",
            {"{{service}} " + name: query for name, query in quantiles("service_request_seconds").items()},
        ),
        graph("Request errors", "By status class, or by the code that the script got.", "reqps", errors),
        graph(
            "Requests to services",
            "However they ended.",
            "reqps",
            {"{{service}}": f"sum by (service) ({rate('service_requests_total')})"},
        ),
        graph("Service traffic", "Bodies only.", "Bps", {"{{service}} {{direction}}": rate("service_bytes_total")}),
        graph(
            "Tokens",
            "As a language model reports them.",
            "short",
            {"{{service}} {{type}}": increase("service_tokens_total")},
        ),
    ]


def cluster() -> list[Panel]:
    messages = {"{{direction}}": rate("cluster_messages_total"), "repeated packets": rate("cluster_repeats_total")}
    return [
        state(
            "NATS",
            "Whether this world has its name in the cluster. Without a cluster.url, this row is empty.",
            series("cluster_connected"),
            {"cut off": "red", "connected": "green"},
        )
        .no_value("no cluster")
        .span(8),
        number("Worlds up", "Other worlds that can be reached.", "short", f"sum({series('cluster_peer_up')})").span(8),
        number("Worlds down", "Met once, and silent now.", "short", f"sum(1 - {series('cluster_peer_up')})", 1).span(8),
        graph(
            "Lag",
            "The age of the oldest message that another world has yet to acknowledge. :unknown is any never met.",
            "s",
            {"{{world}}": series("cluster_lag_seconds")},
        ),
        graph("Backlog", "Those messages.", "short", {"{{world}}": series("cluster_backlog_messages")}),
        graph(
            "Backlog size",
            "Past limits.remote_mail_bytes, new mail is refused.",
            "bytes",
            {"{{world}}": series("cluster_backlog_bytes")},
        ),
        graph("Messages between worlds", "A repeated packet is dropped.", "cps", messages).span(12),
        graph(
            "Migrations",
            "An actor that has left is ok. Besides that and arrived, each is the code of a refusal.",
            "cps",
            {"{{result}}": rate("cluster_migrations_total")},
        ).span(12),
    ]


def standby() -> list[Panel]:
    leads, follows = (series("standby_role", f'role="{role}"') for role in ("leader", "follower"))

    def of_each_process(query: str) -> dict[str, str]:
        """Every process that keeps the chosen instance's world."""
        members = f"greenroom_standby_role and on (job, namespace, world) {leads}"
        return {"{{instance}}": f"{query} and on (instance) ({members})"}

    events = {
        "takeovers": increase("standby_takeovers_total"),
        "divergences": increase("standby_divergences_total"),
        "lost histories": increase("standby_lost_histories_total"),
    }
    return [
        state(
            "Role",
            "Only the leader has the world's metrics. Without cluster.standby, this row is empty.",
            f"2 * {leads} + ignoring (role) {follows}",
            {"waiting": "yellow", "follower": "blue", "leader": "green"},
        )
        .no_value("no standby")
        .span(8),
        number("Followers", "Of this process, while it leads.", "short", series("standby_followers")).span(8),
        number("Term", "It rises with each new leader.", "none", series("standby_term")).span(8),
        graph(
            "Leader",
            "1 for the process that leads this world.",
            "short",
            of_each_process('greenroom_standby_role{role="leader"}'),
        ).span(6),
        graph(
            "Follower lag",
            "Ticks that each process of this world must run before it can take over.",
            "short",
            of_each_process("greenroom_standby_lag_ticks"),
        ).span(6),
        graph("Replicated write", "One journal record, in NATS.", "s", quantiles("standby_write_seconds")).span(6),
        graph("Takeovers", "By this process, and its divergences and lost histories.", "short", events).span(6),
    ]


def process() -> list[Panel]:
    memory = {"resident": series("process_resident_memory_bytes"), "Lua heaps": f"sum({series('lua_memory_bytes')})"}
    versions = " * on (instance) group_left (scripts) ".join(
        [series("build_info"), f'label_replace({series("scripts_info")}, "scripts", "$1", "version", "(.*)")']
    )
    return [
        graph("CPU", "As a share of one core.", "percentunit", {"used": rate("process_cpu_seconds_total")}).span(6),
        graph("Memory", "The whole process, and the actors' part.", "bytes", memory).span(6),
        graph("File descriptors", "Each connection takes one.", "short", {"open": series("process_open_fds")}).span(6),
        labels("Versions", "Of greenroom, and of the scripts.", versions, ["version", "scripts"]).span(6),
        graph(
            "Dropped lines",
            "Of standard output and of the log, whose reader has fallen behind.",
            "short",
            {"{{stream}}": increase("dropped_lines_total")},
        ).span(24),
    ]
