"""Regenerate screenshots/ from the demo, on a fixed clock and with fixed ids."""

import asyncio
import os
import random
import re
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from famstore.fam.handles import stand_in_operator
from famtui.console.app import Console
from famtui.demo.stage import good_morning, troubled

FOLDER = Path(__file__).parent.parent / "screenshots"
MORNING = 1781080920.0
WIDE, SMALL = (120, 36), (80, 24)
GOOD, TROUBLED = "good", "troubled"
SHOTS: dict[str, tuple[str, tuple[int, int], str, Sequence[str]]] = {
    "home": (GOOD, (120, 32), "dark", "jjjj"),
    "home-light": (GOOD, WIDE, "light", ""),
    "home-80x24": (GOOD, SMALL, "dark", ""),
    "release": (GOOD, SMALL, "dark", "j"),
    "close": (GOOD, SMALL, "dark", "jjx"),
    "land": (GOOD, SMALL, "dark", "x"),
    "tasks": (GOOD, (120, 28), "dark", "4"),
    "changes": (GOOD, WIDE, "dark", "7"),
    "review": (GOOD, (120, 28), "dark", ["7", "enter", "J", "J", "]"]),
    "mail": (TROUBLED, WIDE, "dark", "2"),
    "reservations": (TROUBLED, WIDE, "dark", "3"),
    "sessions": (TROUBLED, WIDE, "dark", "5"),
    "agents": (TROUBLED, WIDE, "dark", "6"),
    "runs": (TROUBLED, WIDE, "dark", "0j"),
}


async def shoot(name: str, size: tuple[int, int], theme: str, keys: Sequence[str]) -> str:
    digits = random.Random(1)
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{MORNING:.0f} +0000")
    with (
        patch("famstore.fam.records.random_digits", lambda: digits.randbytes(5).hex()),
        TemporaryDirectory() as home,
        patch.dict(os.environ, {"HOME": home, "PATH": os.environ["PATH"], "TZ": "UTC", **dates}, clear=True),
        ExitStack() as held,
    ):
        time.tzset()
        given = Path(home), lambda: MORNING
        fam = good_morning(*given) if name == GOOD else held.enter_context(troubled(*given))[0]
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
