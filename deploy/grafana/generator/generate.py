"""Writes service.json and kind.json into the folder that is given, or else into ../dashboards."""

import itertools
import json
import sys
from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, DashboardLink, DatasourceVariable, QueryVariable, Row
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    VariableRefresh,
    VariableSort,
)

import kind
import service
from panels import SOURCE, Rows
from promql import series


def variable(name: str, selector: str, label: str) -> QueryVariable:
    return (
        QueryVariable(name)
        .label(name.capitalize())
        .datasource(SOURCE)
        .query(f"label_values({selector}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )


def dashboard(name: str, rows: Rows) -> Dashboard:
    siblings = DashboardLink("greenroom").type(DashboardLinkType.DASHBOARDS).tags(["greenroom"])
    board = (
        Dashboard(f"greenroom {name}")
        .uid(f"greenroom-{name}")
        .tags(["greenroom"])
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .link(siblings.include_vars(True).keep_time(True))
        .with_variable(DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(variable("instance", "greenroom_build_info", "instance"))
    )
    # The SDK's default would fold the links into a menu.
    siblings.build().placement = None  # type: ignore[assignment]
    ids = itertools.count(1)
    for title, panels in rows.items():
        board.with_row(Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)))
    return board


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "dashboards"
    boards = {
        "service": dashboard("service", service.rows()),
        "kind": dashboard("kind", kind.rows()).with_variable(variable("kind", series("actors"), "actor")),
    }
    for name, board in boards.items():
        text = json.dumps(board.build(), cls=JSONEncoder, indent=2, sort_keys=True)
        (folder / f"{name}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
