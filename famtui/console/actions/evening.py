"""The evening: loading or drafting a plan, and starting the night on last night's terms."""

import asyncio
import re
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from famstore.disk import codec, files
from famstore.errors import Refused
from famstore.execution import Job, executor
from famstore.fam.handles import Fam, Operator
from famstore.fam.roots import BY_THE_DEMO
from famstore.forge import record as pulls
from famstore.loops import night as nights
from famstore.oversight.actions.outcomes import Preview, Report
from famstore.plans import record as plans
from famstore.runs.totals import Total
from famtui.console.actions.running import carry_out
from famtui.console.actions.ui import Ui
from famtui.console.content import TICKED, UNTICKED, Selection, text_parts
from famtui.console.tones import GOOD

_FLAGS = {"Until": "--until", "Spend": "--max-spend", "Wakes": "--max-total"}
_ABOUT_TERMS = (
    "Agents are woken whenever they have something to do, and go on after you quit. A limit may be empty."
)
_ROUTINE = (
    "Waking",
    "The train applies",
    "The train is pushed",
    "No run starts once",
    "This machine is kept awake",
    "Paying for",
    "Checks run on the",
    "On a subscription",
)
_ABOUT_PLANS = "With a goal, an agent first drafts the file. Nothing is posted before you have seen it."


def _start(operator: Operator, agents: str, *values: str) -> list[str]:
    """Through the command, since a process with threads can't safely fork. It passes the gate with our terminal."""
    from famtui.programs.site import own_command

    given = [
        f"{flag}={value.strip()}"
        for flag, value in zip(_FLAGS.values(), values, strict=False)
        if value.strip()
    ]
    names = agents.replace(",", " ").split()
    given += [
        *(
            flag
            for flag, value in zip(("--train", "--push"), values[len(_FLAGS) :], strict=False)
            if value == TICKED
        ),
        "--",
        *(names if names != list(operator.fam.agents()) else ()),
    ]
    command = [*own_command(), "--root", str(operator.fam.root), "start", "--json", *given]
    checkout = operator.fam.checkout
    finished = executor.run(
        Job(command, checkout.top if checkout else operator.fam.root, 120, executor.forge_tokens(), None)
    )
    answer = codec.decode_object(finished.out.encode()) if finished.out.strip() else {}
    if finished.code:
        cause = answer.get("error") or finished.reason.rpartition("Error: ")[2]
        for label, flag in _FLAGS.items():
            cause = cause.replace(f"'{flag}'", label).replace(flag, label)
        raise Refused(cause)
    return list(answer["notes"])


def _tonight(fam: Fam, used: str) -> tuple[dict[str, str], dict[str, str]]:
    """The form's values, and a word on each."""
    from famstore.oversight.actions import planning

    terms = nights.last_evening(fam, nights.read(fam))
    in_it = planning.in_brief(fam, file := planning.last_file(fam))
    values = {
        "Plan": file if in_it and in_it != planning.DOES_NOT_LOAD else "",
        "Agents": " ".join([each for each in terms.actors if each in fam.agents()] or fam.agents()),
        "Until": terms.until,
        "Spend": nights.dollars(terms.max_spend) if terms.max_spend else "",
        "Wakes": str(terms.max_total or ""),
        "Train": TICKED if terms.train else UNTICKED,
    }
    if terms.push or pulls.read(fam).number or ((last := plans.latest(fam)) and last.is_of_issues):
        values["Push"] = TICKED if terms.push else UNTICKED
    usual = {"Until": "a time such as 7am, or 8h", "Spend": "in dollars", "Wakes": "the most runs in all"}
    hints = {label: "as last night" if values[label] else words for label, words in usual.items()}
    hints["Spend"] += f", which used {used}" * bool(values["Spend"] and used)
    hints["Plan"] = (
        in_it if values["Plan"] else f"{file}: {in_it}" if in_it else "a file to load first, if you like"
    )
    return values, hints | {
        "Train": "test approved work as it comes",
        "Push": "as a pull request, and see to its feedback",
    }


async def night(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import planning, stopping

    if await asyncio.to_thread(stopping.is_on, ui.operator.fam):
        await carry_out(ui, stopping.preview_of_stop)
        return
    spent = ui.scene and ui.scene.brief and ui.scene.brief.night_spend
    values, hints = await asyncio.to_thread(_tonight, ui.operator.fam, spent.cost if spent else "")
    notes: list[str] = []

    async def submit(file: str, *terms: str) -> None:
        hints["Plan"] = await asyncio.to_thread(planning.in_brief, ui.operator.fam, file)
        if (
            file.strip()
            and hints["Plan"] != planning.NOTHING_NEW
            and not await carry_out(ui, planning.load, file)
        ):
            raise Refused(
                "The plan was not loaded, so the night has not started.", remedy="Empty Plan to go without."
            )
        notes[:] = await ui.run_in_thread(partial(_start, ui.operator, *terms), aside=True)

    await ui.fill_in("Tonight", "Start", values, _ABOUT_TERMS, submit, hints=hints)
    if notes:
        await ui.show_changes(unmark=False)
        is_routine = all(each.startswith(_ROUTINE) for each in notes)
        if not is_routine and ui.operator.fam.found_by != BY_THE_DEMO:
            await ui.read("The night has started", text_parts("\n\n".join(notes)), "night")
        else:
            ui.say((f"✓ {' '.join(notes)}", GOOD))


def _draft(ui: Ui, operator: Operator, goal: str, out: Path) -> Preview:
    from famstore.oversight.actions import planning
    from famstore.prompting import drafting
    from famtui.programs.runner import runner_for

    wanted, replaces = drafting.goal_of(goal), files.read(out)

    def proceed() -> Preview | Report:
        def tell(doing: str, spent: Total) -> None:
            ui.tell(f"Drafting… {spent.cost * (spent.cost_usd is not None)}  {doing}")

        drafted = drafting.draft(operator, wanted, "", runner_for, ui.callbacks.carry_on, tell)
        if not drafted.text.strip():
            raise Refused(f"{drafted.actor} gave no answer.")
        path = drafting.save(drafted, out, replaces)
        if not drafted.plan:
            raise Refused(
                f"{drafted.actor}'s draft does not load: {drafted.problem}",
                remedy=f"It is kept in {path.name}.",
            )
        shown = planning.load(operator, str(path))
        said = f"{drafted.actor} drafted {path.name} ({drafted.spent.in_words()})."
        return (
            replace(shown, lines=(f"{said} To edit it first, press Esc.", "", *shown.lines))
            if isinstance(shown, Preview)
            else shown
        )

    lines = ("One agent reads your last commit, and can change nothing. You can look around meanwhile.",)
    warnings = (f"It replaces {out.name}.",) if replaces is not None else ()
    return Preview(f"Draft {out.name}?", "Draft", lines, proceed, warnings, is_slow=True)


async def _take_issues(ui: Ui, text: str, goal: str) -> None:
    from famstore.oversight.actions import taking_issues

    if goal.strip():
        raise Refused("Give a goal or issues, not both.")
    numbers = re.findall(r"\d+", text) if re.fullmatch(r"[#\d,\s]+", text, re.A) else []
    await carry_out(
        ui, taking_issues.take, list(map(taking_issues.number_of, numbers)), "" if numbers else text
    )


async def plan(ui: Ui, selection: Selection) -> None:
    from famstore.oversight.actions import planning

    fam = ui.operator.fam
    in_it = await asyncio.to_thread(planning.in_brief, fam, file := planning.last_file(fam))

    async def submit(file: str, goal: str, issues: str) -> None:
        if issues.strip():
            await _take_issues(ui, issues, goal)
            return
        if not file.strip():
            raise Refused("File is empty.", remedy=f"Name one, such as {planning.USUAL_FILE}.")
        if goal.strip():
            await carry_out(ui, partial(_draft, ui), goal, planning.path_of(fam, file))
        else:
            await carry_out(ui, planning.load, file)

    hints = {"File": in_it or "there is none yet", "Issues": "numbers or a label, in place of a file"}
    await ui.fill_in(
        "Load a plan, or draft one",
        "Go on",
        {"File": file, "Goal": "", "Issues": ""},
        _ABOUT_PLANS,
        submit,
        hints=hints,
    )
