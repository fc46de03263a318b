"""Where each task and change stands, what blocks it, and who must act next. Nothing else works that out.

`stages`, `context`, `needs`, `blockers`, `evidence`, `changes`, `tasks`, `turns` and `steps` are pure. `reader`
gathers their inputs from the fam. `returns` and `landed` are how famtui itself moves a change on, and `loading`
with `reloading` is how a plan gets in.
"""

from famstore.pipeline.blockers import Reason
from famstore.pipeline.changes import NONE_SET, PASSED, Change, as_json, judge, judge_open
from famstore.pipeline.context import GateContext
from famstore.pipeline.reader import Pipeline, ask_git, change_of, read_context
from famstore.pipeline.stages import ABOARD, FINISHED, LOST, Stage
from famstore.pipeline.steps import Step
from famstore.pipeline.tasks import TaskStanding, Waits, progress
from famstore.pipeline.turns import Action, AgentState, Availability, Crew, Turn

__all__ = [
    "ABOARD",
    "FINISHED",
    "LOST",
    "NONE_SET",
    "PASSED",
    "Action",
    "AgentState",
    "Availability",
    "Change",
    "Crew",
    "GateContext",
    "Pipeline",
    "Reason",
    "Stage",
    "Step",
    "TaskStanding",
    "Turn",
    "Waits",
    "as_json",
    "ask_git",
    "change_of",
    "judge",
    "judge_open",
    "progress",
    "read_context",
]
