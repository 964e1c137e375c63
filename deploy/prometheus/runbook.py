"""Writes docs/runbook.md as the page that alerts link to: into the file that is given, or else into assets/."""

import re
import sys
from pathlib import Path

from markdown_it import MarkdownIt

HERE = Path(__file__).resolve().parent
HEAD = """<!doctype html>
<!-- Written by deploy/prometheus/runbook.py, from docs/runbook.md. -->
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>greenroom runbook</title>
<style>
  :root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
  body { max-width: 56rem; margin: 0 auto 80vh; padding: 0 1rem }
  table { border-collapse: collapse }
  th, td { border: 1px solid #8886; padding: 0.3rem 0.6rem; text-align: left; vertical-align: top }
  pre { overflow-x: auto }
</style>
"""


def with_anchor(heading: re.Match[str]) -> str:
    level, text = heading.groups()
    anchor = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
    return f'<h{level} id="{anchor}">{text}</h{level}>'


def main() -> None:
    page = MarkdownIt("commonmark").enable("table").render((HERE / "../../docs/runbook.md").read_text("utf-8"))
    page = re.sub(r"<h(\d)>(.*?)</h\d>", with_anchor, page)
    # Prometheus serves no other page of the manual, so a link to one becomes the page's name.
    page = re.sub(r'<a href="([\w/-]+\.md)[^"]*">(.*?)</a>', r"\2 <small>(docs/\1)</small>", page, flags=re.DOTALL)
    Path(sys.argv[1] if len(sys.argv) > 1 else HERE / "assets/runbook.html").write_text(HEAD + page, "utf-8")


if __name__ == "__main__":
    main()
