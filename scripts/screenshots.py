"""Regenerate screenshots/ from the demo, on a fixed clock and with fixed ids."""

import asyncio
import os
import random
import re
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from famstore.fam.handles import stand_in_operator
from famtui.console.app import Console
from famtui.demo.stage import staged

FOLDER = Path(__file__).parent.parent / "screenshots"
MORNING = 1781080920.0
WIDE, SMALL = (120, 36), (80, 24)
SHOTS: dict[str, tuple[tuple[int, int], str, Sequence[str]]] = {
    "home": (WIDE, "dark", ""),
    "home-light": (WIDE, "light", ""),
    "home-80x24": (SMALL, "dark", ""),
    "mail": (WIDE, "dark", "2"),
    "reservations": (WIDE, "dark", "3"),
    "leases": (WIDE, "dark", "4"),
    "sessions": (WIDE, "dark", "5"),
    "team": (WIDE, "dark", "6"),
    "feed": (WIDE, "dark", "7"),
    "proposals": (WIDE, "dark", "8j"),
    "review": (WIDE, "dark", ["8", "/", *"checkout", "enter", "enter", ")"]),
    "contracts": (WIDE, "dark", "9"),
    "runs": (WIDE, "dark", "0j"),
    "close": (WIDE, "dark", "5x"),
}


async def shoot(size: tuple[int, int], theme: str, keys: Sequence[str]) -> str:
    digits = random.Random(1)
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{MORNING:.0f} +0000")
    with (
        patch("famstore.fam.records.random_digits", lambda: digits.randbytes(5).hex()),
        TemporaryDirectory() as home,
        patch.dict(os.environ, {"HOME": home, "PATH": os.environ["PATH"], "TZ": "UTC", **dates}, clear=True),
        staged(Path(home), lambda: MORNING) as (fam, _),
    ):
        time.tzset()
        console = Console(stand_in_operator(fam))
        console.theme = theme
        async with console.run_test(size=size) as pilot:
            for key in ("1", *keys):
                await pilot.press(key)
                await console.settled()
            await pilot.pause(0.2)
            # The web font would be fetched from a third party, and GitHub blocks that anyway.
            return re.sub(r"\s*@font-face\s*{[^}]*}", "", console.export_screenshot())


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for name, shot in SHOTS.items():
        (FOLDER / f"{name}.svg").write_text(asyncio.run(shoot(*shot)), encoding="utf-8")


if __name__ == "__main__":
    main()
