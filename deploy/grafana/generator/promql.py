"""PromQL about the world that a dashboard shows. Metrics are named without their prefix."""

INSTANCE = 'instance="$instance"'


def series(metric: str, *matchers: str) -> str:
    name = metric if metric.startswith("process_") else f"greenroom_{metric}"
    return f"{name}{{{', '.join([INSTANCE, *matchers])}}}"


def rate(metric: str, *matchers: str) -> str:
    return f"rate({series(metric, *matchers)}[$__rate_interval])"


def increase(metric: str, *matchers: str) -> str:
    return f"increase({series(metric, *matchers)}[$__rate_interval])"


def quantile(fraction: float, histogram: str, *matchers: str) -> str:
    return f"histogram_quantile({fraction}, {rate(histogram + '_bucket', *matchers)})"


def quantiles(histogram: str, *matchers: str) -> dict[str, str]:
    return {f"p{percent}": quantile(percent / 100, histogram, *matchers) for percent in (50, 90, 99)}


# Kinds and subsystems share the label `actor`, and only a kind has a population.
def top_kinds(query: str) -> str:
    return f"topk(10, {query} and on (actor) {series('actors')})"


def subsystems(query: str) -> str:
    return f"{query} unless on (actor) {series('actors')}"
