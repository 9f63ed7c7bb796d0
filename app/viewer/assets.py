"""The front end as one script, for places that cannot fetch its modules one by one."""

from __future__ import annotations

import json
from functools import cache
from html import escape
from importlib import resources

from ..layout.text import printable

_POLICY = "connect-src 'self'; img-src 'self' blob: data:; media-src 'self'; font-src 'none'; object-src 'none'"


@cache
def _files() -> dict[str, str]:
    folder = resources.files(__package__) / "static"
    return {
        file.name: file.read_text(encoding="utf-8") for file in sorted(folder.iterdir(), key=lambda file: file.name)
    }


def styles() -> str:
    return "\n".join(text for name, text in _files().items() if name.endswith(".css"))


def script(entry: str) -> str:
    """A module in which `entry` is a promise of the module of that name. It holds only what that one imports."""
    needed, pending = {}, [entry]
    while pending:
        name = pending.pop()
        needed[name] = _files()[name]
        pending += (other for other in _files() if f'from "./{other}"' in needed[name] and other not in needed)
    sources = json.dumps(needed).replace("<", "\\u003c")
    return f"{_files()['loader.js']}\nconst entry = load({sources}, {json.dumps(entry)});\n"


def page(title: str, entry: str, data: str = "") -> str:
    """A whole page. The entry module's `start` gets its body, and `data`, which must be safe within a tag."""
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(printable(title))} · flowscope</title>
<link rel="icon" href="data:,">
<style>html, body {{ height: 100%; margin: 0; }}
{styles()}</style>
<body>
<noscript>This viewer needs JavaScript.</noscript>
<script id="data" type="application/octet-stream">{data}</script>
<script type="module">
{script(entry)}(await entry).start(document.body, document.getElementById("data").textContent);
</script>
</body>
</html>
"""
