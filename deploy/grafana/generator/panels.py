"""The few shapes of panel that the dashboards use. Queries are given as {legend: PromQL}."""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models.common import (
    BigValueGraphMode,
    DataSourceRef,
    LegendDisplayMode,
    LegendPlacement,
    SortOrder,
    TooltipDisplayMode,
)
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    Threshold,
    ThresholdsMode,
    ValueMap,
    ValueMappingResult,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")

Panel = timeseries.Panel | stat.Panel | table.Panel
Rows = dict[str, list[Panel]]


def graph(title: str, description: str, unit: str, queries: dict[str, str]) -> timeseries.Panel:
    targets: list[Builder[Dataquery]] = [
        prometheus.Dataquery().ref_id(chr(ord("A") + index)).expr(query).legend_format(legend).range()
        for index, (legend, query) in enumerate(queries.items())
    ]
    legend = common.VizLegendOptions().show_legend(True).display_mode(LegendDisplayMode.LIST)
    return (
        timeseries.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .targets(targets)
        .unit(unit)
        .axis_soft_min(0)
        .fill_opacity(8)
        .legend(legend.placement(LegendPlacement.BOTTOM))
        .tooltip(common.VizTooltipOptions().mode(TooltipDisplayMode.MULTI).sort(SortOrder.DESCENDING))
        .span(8)
        .height(8)
    )


def by_kind(title: str, description: str, unit: str, query: str) -> timeseries.Panel:
    """A graph with a line for each kind, which leads to that kind's dashboard."""
    url = (
        "/d/greenroom-kind?var-kind=${__field.labels.actor:percentencode}"
        "&${instance:queryparam}&${datasource:queryparam}&${__url_time_range}"
    )
    link = dashboard.DashboardLink("Open this kind").url(url)
    return graph(title, description, unit, {"{{actor}}": query}).data_links([link])


def number(title: str, description: str, unit: str, query: str, red_from: float | None = None) -> stat.Panel:
    steps = [Threshold(color="green")] + ([] if red_from is None else [Threshold(value=red_from, color="red")])
    return (
        stat.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
        .unit(unit)
        .graph_mode(BigValueGraphMode.NONE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps(steps))
        .span(4)
        .height(4)
    )


def state(title: str, description: str, query: str, colours: dict[str, str]) -> stat.Panel:
    """Shows the value 0 as the first word of `colours`, 1 as the second, and so on."""
    words = {
        str(value): ValueMappingResult(text=word, color=colour, index=value)
        for value, (word, colour) in enumerate(colours.items())
    }
    otherwise = dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps([Threshold(color="red")])
    return number(title, description, "none", query).mappings([ValueMap(words)]).no_value("down").thresholds(otherwise)


def labels(title: str, description: str, query: str, columns: list[str]) -> table.Panel:
    return (
        table.Panel()
        .title(title)
        .description(description)
        .datasource(SOURCE)
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant().format(PromQueryFormat.TABLE))
        .with_transformation(DataTransformerConfig("filterFieldsByName", options={"include": {"names": columns}}))
        .no_value("none")
        .span(8)
        .height(8)
    )
