"""The tools for review. Neither runs a project's command, since the server is outside the agent's sandbox."""

from typing import Literal

from famstore.checks import claims
from famstore.fam.handles import Agent
from famstore.loops import briefs
from famstore.pipeline import Pipeline, as_json, change_of
from famstore.proposals import logs, reviewing
from famstore.proposals.fold import Quorum, Severity
from famstore.text import parse_duration
from famtui.server.declaring import needs, tool


@tool
def proposal(
    agent: Agent,
    action: Literal["submit", "critique", "approve", "revise", "explain", "withdraw", "show", "list", "gate"],
    id: str = "",
    ref: str = "",
    title: str = "",
    reviewers: str = "@all",
    quorum: Quorum = "any",
    deadline: str = "",
    profile: str = "default",
    text: str = "",
    at: str = "",
    severity: Severity | None = None,
    commit: str = "",
    addresses: str = "",
    task: str = "",
) -> object:
    """Code review. submit: ref, title. critique: id, text, at (FILE:LINE), severity. approve: id, commit.
    revise: id, ref. explain (a hold): id, text. deadline is like 2h. Run checks with `famtui proposal evaluate ID`;
    the operator merges."""
    fam, within = agent.fam, parse_duration(deadline) if deadline else None
    if action == "list":
        return list(map(as_json, Pipeline(fam).changes(logs.every(fam, ended=False))))
    if action == "submit":
        needs(action, ref=ref, title=title)
        made = reviewing.submit(
            agent, ref, title, reviewers=reviewers, quorum=quorum, within=within, profile=profile, task=task
        )
        return as_json(change_of(fam, made))
    needs(action, id=id)
    if action == "critique":
        needs(action, text=text, at=at, severity=severity)
        reviewing.critique(agent, id, text, at, severity or "minor", commit)
    elif action == "approve":
        needs(action, commit=commit)
        reviewing.approve(agent, id, commit)
    elif action == "revise":
        needs(action, ref=ref)
        reviewing.revise(agent, id, ref, addresses=addresses, within=within, title=title)
    elif action == "explain":
        needs(action, text=text)
        reviewing.explain(agent, id, text)
    elif action == "withdraw":
        reviewing.withdraw(agent, id)
    shown = as_json(change_of(fam, found := logs.find(fam, id)))
    if action == "show":
        shown["brief"] = "\n".join([*briefs.authors_words(fam, found), *briefs.of_tasks(fam, found)]).strip()
    return shown["gate"] if action == "gate" else shown


@tool
def check(
    agent: Agent,
    action: Literal["add", "show", "list"],
    id: str = "",
    text: str = "",
    run: str = "",
    expect: str = "",
    ref: str = "",
) -> object:
    """Bind a claim (text) to your commit and to a command (run) that must pass and print expect. Cite its id in
    entries. Test one with `famtui check run ID`."""
    if action == "list":
        return [
            {"id": c.id, "author": c.author, "state": c.state, "text": c.summary}
            for c in claims.latest(agent.fam, 50)
        ]
    if action == "add":
        needs(action, text=text, run=run)
        return claims.add(agent, text, run, expect, ref).as_json()
    needs(action, id=id)
    return claims.find(agent.fam, id).as_json()
