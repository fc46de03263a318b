"""An agent for `plan draft` that is a shell script."""

import json

from support.stories import put

PLAN = "# Paging\n\nSlow.\n\n## Tasks\n\n1. Add paging\n   Done when: 50 a page.\n2. Document it (after 1)\n"


def drafter(project, script, name="ada"):
    path = project.fam.own / "settings.toml"
    put(path, f"[agents.{name}]\nexec = {json.dumps(script)}\n")


def saying(text):
    return f"cat <<'END'\n{text}END"
